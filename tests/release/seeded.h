/* Seeded tensors and their checksums, through nothing but the released interface. */
#ifndef SEEDED_H
#define SEEDED_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "widen.h"

static const struct {
  const char *name;
  int bits, exponent_bits;
} kTypes[] = {{"", 0, 0},      {"f64", 64, 11}, {"f32", 32, 8}, {"f16", 16, 5}, {"bf16", 16, 8},
              {"tf32", 32, 8}, {"e4m3", 8, 4},  {"e5m2", 8, 5}, {"i8", 8, 0},   {"u8", 8, 0},
              {"i16", 16, 0},  {"i32", 32, 0},  {"i64", 64, 0}};

static uint64_t state, checksum;
static widen_error error;

static inline void must(widen_status status) {
  if (status == WIDEN_OK) return;
  printf("status %d: %s\n", status, error.message);
  exit(1);
}

static inline widen_type type_named(const char *name) {
  widen_type type = WIDEN_I64;
  while (type > 0 && strcmp(kTypes[type].name, name) != 0) --type;
  return type;
}

static inline uint64_t mixed(uint64_t bits) {
  bits = (bits + 1) * 0x9E3779B97F4A7C15U;
  return bits ^ bits >> 29;
}

static inline int64_t elements_of(widen_tensor tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) count *= tensor.shape[axis];
  return count;
}

enum Values { kNearOne, kAnyBits };

/* Floats near one have any sign and fraction, and a magnitude from 1/2 to 2. */
static inline widen_tensor seeded(widen_type type, int rank, const int64_t *shape,
                                  enum Values values) {
  widen_tensor tensor = {NULL, type, rank, shape, NULL, WIDEN_DEVICE_CPU};
  if (type == WIDEN_NO_TYPE) return tensor;
  const int bits = kTypes[type].bits, exponent_bits = kTypes[type].exponent_bits;
  const int64_t count = elements_of(tensor);
  tensor.data = malloc(count * bits / 8);
  for (int64_t at = 0; at < count; ++at) {
    uint64_t value = mixed(mixed(++state));
    if (exponent_bits != 0 && values == kNearOne) {
      const uint64_t top = (uint64_t)1 << (bits - 2);
      value = (value & ~top) | (top - (top >> (exponent_bits - 2)));
    }
    memcpy((char *)tensor.data + at * bits / 8, &value, bits / 8);
  }
  return tensor;
}

/* The contract leaves a NaN's sign and payload open. */
static inline void add_to_checksum(widen_tensor tensor) {
  const int bits = kTypes[tensor.type].bits, exponent_bits = kTypes[tensor.type].exponent_bits;
  const uint64_t magnitudes = ((uint64_t)1 << (bits - 1)) - 1;
  const uint64_t last_number =
      tensor.type == WIDEN_E4M3 ? magnitudes - 1 : magnitudes - (magnitudes >> exponent_bits);
  for (int64_t at = 0, count = elements_of(tensor); at < count; ++at) {
    uint64_t value = 0;
    memcpy(&value, (char *)tensor.data + at * bits / 8, bits / 8);
    const int is_nan = exponent_bits != 0 && (value & magnitudes) > last_number;
    checksum = mixed(checksum + (is_nan ? UINT64_MAX : value));
  }
}

/* Of `pack.b` or `pack.source`. */
static inline void pack_into(widen_gemm_args *gemm, widen_pack_args pack) {
  pack.struct_size = sizeof(pack);
  pack.context = gemm->context;
  pack.a_type = gemm->a.type;
  pack.packed_size = &gemm->packed_b_size;
  must(widen_gemm_pack(&pack, &error));
  pack.packed_capacity = gemm->packed_b_size;
  gemm->packed_b = pack.packed = malloc(pack.packed_capacity);
  must(widen_gemm_pack(&pack, &error));
  memset(&gemm->b, 0, sizeof(gemm->b));
}

#endif
