// The type table. Every size, range and type name in Widen comes from it.
#pragma once

#include <cstdint>

#include "runtime/include/widen_types.h"

namespace widen {

enum class Encoding {
  kIeee,        // the top exponent holds infinity and NaN
  kFiniteOnly,  // no infinity; only the all-ones magnitude is NaN
  kSigned,
  kUnsigned,
  kBlock,  // block_formats.h describes the record
};

struct TypeInfo {
  widen_type type;
  const char *name;
  Encoding encoding;
  int value_bits;
  int storage_bits;  // of a record; a lone value sits in the high bits
  int exponent_bits;
  bool saturates;  // a finite value past the range becomes the largest one
  bool operand;
  bool accumulator;
  int record_elements = 1;  // a power of two

  constexpr bool is_float() const { return exponent_bits > 0; }
  constexpr bool is_block() const { return encoding == Encoding::kBlock; }
  constexpr bool is_integer() const { return !is_float() && !is_block(); }
  // Of a record, which is the unit of storage.
  constexpr int bytes() const { return storage_bits / 8; }
  // A size or an offset, given in elements that make whole records.
  constexpr int64_t storage_bytes(int64_t elements) const {
    return (elements >> __builtin_ctz(record_elements)) * bytes();
  }

  // Floats.
  constexpr int fraction_bits() const { return value_bits - 1 - exponent_bits; }
  constexpr int exponent_bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int padding_bits() const { return storage_bits - value_bits; }
  // Magnitudes as codes: the value bits, without sign or padding.
  constexpr uint64_t nan_code() const { return (uint64_t{1} << (value_bits - 1)) - 1; }
  constexpr uint64_t infinity_code() const {
    return encoding == Encoding::kIeee ? nan_code() >> fraction_bits() << fraction_bits()
                                       : nan_code();
  }
  constexpr uint64_t largest_code() const { return infinity_code() - 1; }

  // Integers.
  constexpr int64_t highest() const {
    return INT64_MAX >> (64 - value_bits - (encoding == Encoding::kUnsigned ? 1 : 0));
  }
  constexpr int64_t lowest() const { return encoding == Encoding::kUnsigned ? 0 : -highest() - 1; }
};

constexpr TypeInfo block_type(widen_type type, const char *name, int weights, int bytes) {
  return {type, name, Encoding::kBlock, 0, 8 * bytes, 0, false, false, false, weights};
}

// clang-format off
inline constexpr TypeInfo kTypes[] = {
    // type      name    encoding              value storage exp saturates operand accumulator
    {WIDEN_F64,  "f64",  Encoding::kIeee,       64,   64,    11,  false,    true,   true},
    {WIDEN_F32,  "f32",  Encoding::kIeee,       32,   32,     8,  false,    true,   true},
    {WIDEN_F16,  "f16",  Encoding::kIeee,       16,   16,     5,  false,    true,   false},
    {WIDEN_BF16, "bf16", Encoding::kIeee,       16,   16,     8,  false,    true,   false},
    {WIDEN_TF32, "tf32", Encoding::kIeee,       19,   32,     8,  false,    true,   false},
    {WIDEN_E4M3, "e4m3", Encoding::kFiniteOnly,  8,    8,     4,  true,     true,   false},
    {WIDEN_E5M2, "e5m2", Encoding::kIeee,        8,    8,     5,  true,     true,   false},
    {WIDEN_I8,   "i8",   Encoding::kSigned,      8,    8,     0,  true,     true,   false},
    {WIDEN_U8,   "u8",   Encoding::kUnsigned,    8,    8,     0,  true,     true,   false},
    {WIDEN_I16,  "i16",  Encoding::kSigned,     16,   16,     0,  true,     true,   false},
    {WIDEN_I32,  "i32",  Encoding::kSigned,     32,   32,     0,  true,     false,  true},
    {WIDEN_I64,  "i64",  Encoding::kSigned,     64,   64,     0,  true,     false,  true},
    //                                 weights bytes
    block_type(WIDEN_Q8_0,   "q8_0",    32,     34),
    block_type(WIDEN_Q4_0,   "q4_0",    32,     18),
    block_type(WIDEN_Q4_1,   "q4_1",    32,     20),
    block_type(WIDEN_Q5_0,   "q5_0",    32,     22),
    block_type(WIDEN_Q5_1,   "q5_1",    32,     24),
    block_type(WIDEN_Q4_K,   "q4_k",   256,    144),
    block_type(WIDEN_Q5_K,   "q5_k",   256,    176),
    block_type(WIDEN_Q6_K,   "q6_k",   256,    210),
    block_type(WIDEN_IQ4_NL, "iq4_nl",  32,     18),
    block_type(WIDEN_IQ4_XS, "iq4_xs", 256,    136),
    block_type(WIDEN_MXFP4,  "mxfp4",   32,     17),
    block_type(WIDEN_Q2_K,   "q2_k",   256,     84),
    block_type(WIDEN_Q3_K,   "q3_k",   256,    110),
};
// clang-format on

inline constexpr int kTypeCount = sizeof(kTypes) / sizeof(kTypes[0]);

constexpr bool is_type(widen_type type) {
  return type >= 1 && type <= kTypeCount;
}
constexpr const TypeInfo &info(widen_type type) {
  return kTypes[type - 1];
}
constexpr int64_t storage_bytes(widen_type type, int64_t elements) {
  return info(type).storage_bytes(elements);
}
// A pipeline's buffer holds a block format as bytes.
constexpr int64_t buffer_extent(widen_type type, int64_t elements) {
  return info(type).is_block() ? storage_bytes(type, elements) : elements;
}
// These are false for an absent type.
constexpr bool is_float(widen_type type) {
  return is_type(type) && info(type).is_float();
}
constexpr bool is_integer(widen_type type) {
  return is_type(type) && info(type).is_integer();
}
constexpr bool is_block(widen_type type) {
  return is_type(type) && info(type).is_block();
}

// Whether every value of `narrow` is a value of `wide`.
constexpr bool holds(widen_type wide, widen_type narrow) {
  const TypeInfo &w = info(wide);
  const TypeInfo &n = info(narrow);
  if (w.is_block()) return false;
  if (n.is_block()) return wide == WIDEN_F32 || wide == WIDEN_F64;
  if (!w.is_float()) {
    return !n.is_float() && w.lowest() <= n.lowest() && w.highest() >= n.highest();
  }
  if (!n.is_float()) return w.fraction_bits() + 1 >= n.value_bits;
  return w.exponent_bits >= n.exponent_bits && w.fraction_bits() >= n.fraction_bits();
}

}  // namespace widen
