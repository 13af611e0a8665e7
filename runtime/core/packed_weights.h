// The stored form of packed weights. docs/c-interface.md gives the format.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/view.h"

namespace widen {

inline constexpr char kPackedMagic[7] = {'W', 'I', 'D', 'E', 'N', 'P', 'K'};
// The newest. Only block formats need it, so older releases go on reading other weights.
inline constexpr uint8_t kPackedVersion = 2;
constexpr uint8_t packed_version(widen_type type) {
  return is_block(type) ? 2 : 1;
}

inline constexpr int kLargestRecordBytes = 256;

// Little-endian. The elements follow as [panel][k / step_length][panel_columns][step_length],
// padded with zeros. An integer type then has one i64 sum for each column of each panel, aligned to
// 8 bytes. A block format has its records' words as [panel][record][word][panel_columns], and then
// their loose bytes as [panel][record][panel_columns].
struct PackedHeader {
  uint8_t version;
  char magic[7];
  widen_type type;
  int32_t panel_columns;
  int32_t step_length;
  int32_t descending;  // nonzero: each step runs from its last k to its first
  int64_t k, n;
  int32_t least_exponent;  // of bf16 elements, as least_exponent() gives it; else 0
  uint8_t reserved[12];
  uint64_t checksum;  // of the bytes before it, or 0, as release 0.1.0 left it

  int64_t panels() const { return divide_up(n, panel_columns); }
  int64_t steps() const { return divide_up(k, step_length); }
  int64_t panel_elements() const { return steps() * panel_columns * step_length; }
  // Offsets in bytes, from the start of the header.
  int64_t offset_of(int64_t row, int64_t column) const;
  int64_t words_offset(int64_t row, int64_t column) const;
  int64_t loose_offset(int64_t row, int64_t column) const;
  int64_t sums_offset() const;
  int64_t size() const;
  uint64_t right_checksum() const;
};
static_assert(sizeof(PackedHeader) == 64);

struct PackedWeights {
  const char *data = nullptr;
  PackedHeader header{};
  bool on_device = false;  // `data` is in the memory of the call's GPU

  bool present() const { return data != nullptr; }
  const char *at(int64_t row, int64_t column) const { return data + header.offset_of(row, column); }
  // Of a block format: puts together the record that holds this weight.
  void read_record(int64_t row, int64_t column, char *record) const;
};

// These copy one panel's columns between packed weights and their [K, N] matrix. Only a block
// format's padding is written.
void pack_panel(const PackedHeader &header, int64_t panel, const View &matrix, char *packed);
void unpack_panel(const PackedWeights &weights, int64_t panel, const View &matrix);

// A header without a checksum could name the wrong one of two known layouts. Weights would then
// lie where the last panel's padding should.
widen_status check_padding(const PackedWeights &weights, const char *name, widen_error *error);

// Checks the header, and that `size` bytes hold all that it describes.
widen_status open_packed(const void *data, size_t size, const char *name, PackedWeights &weights,
                         widen_error *error);

}  // namespace widen
