#include "runtime/core/packed_weights.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstring>
#include <functional>

#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

// These limits keep every offset within 63 bits.
bool is_sound(const PackedHeader &header) {
  const auto within = [](int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
  };
  const bool has_its_layout =
      is_block(header.type)
          ? header.panel_columns == kBlockPanelColumns && header.step_length == 1 &&
                header.k % info(header.type).record_elements == 0 && header.checksum != 0
          : is_type(header.type) && info(header.type).operand;
  return has_its_layout && header.version == packed_version(header.type) &&
         within(header.panel_columns, 1, 1024) && within(header.step_length, 1, 64) &&
         within(header.descending, 0, 1) && within(header.k, 0, kMaxExtent) &&
         within(header.n, 0, kMaxExtent) && header.k * header.n <= int64_t{1} << 56;
}

// All that can be asked of a header without a checksum is that a release could have written it.
bool is_intact(const PackedHeader &header) {
  if (header.checksum != 0) return header.checksum == header.right_checksum();
  const auto is_any = [](int32_t value, std::initializer_list<int32_t> choices) {
    return std::count(choices.begin(), choices.end(), value) != 0;
  };
  const bool has_known_layout =
      is_any(header.step_length, {1, 2, 4}) &&
      is_any(header.panel_columns, {header.step_length == 1 ? 6 : 2, 8, 12, 16, 32, 64}) &&
      (header.descending != 0) == (header.step_length == 2 && is_float(header.type));
  const int32_t most_exponent = header.type == WIDEN_BF16 ? kNoExponent : 0;
  return has_known_layout && header.least_exponent >= 0 && header.least_exponent <= most_exponent &&
         std::all_of(std::begin(header.reserved), std::end(header.reserved), std::logical_not());
}

widen_status refuse_damaged(const char *name, widen_error *error) {
  return WIDEN_INVALID(error, "%s has a damaged header; pack the weights again", name);
}

// The place of a record among all those of its column in any panel.
int64_t record_number(const PackedHeader &header, int64_t row, int64_t column) {
  return (column / kBlockPanelColumns * header.k + row) / info(header.type).record_elements;
}

enum class Direction { kPack, kUnpack };

// Four words from each of four places become the columns of four others.
void transpose_words(const std::array<char *, 4> &from, const std::array<char *, 4> &to) {
  using Words = uint32_t __attribute__((vector_size(16), aligned(1), may_alias));
  const auto at = [](char *place) -> Words & { return *reinterpret_cast<Words *>(place); };
  const auto low = [](Words a, Words b) { return Words{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Words a, Words b) { return Words{a[2], b[2], a[3], b[3]}; };
  const Words even[] = {low(at(from[0]), at(from[2])), high(at(from[0]), at(from[2]))};
  const Words odd[] = {low(at(from[1]), at(from[3])), high(at(from[1]), at(from[3]))};
  at(to[0]) = low(even[0], odd[0]);
  at(to[1]) = high(even[0], odd[0]);
  at(to[2]) = low(even[1], odd[1]);
  at(to[3]) = high(even[1], odd[1]);
}

// One record of each of four columns.
template <Direction kDirection>
void copy_four_records(const BlockFormat &format, const std::array<char *, 4> &records, char *words,
                       char *loose) {
  constexpr int64_t kLine = int64_t{4} * kBlockPanelColumns;
  const int count = format.words();
  const int words_at = format.words_at();
  const int loose_bytes = format.loose_bytes();
  const int loose_at = format.scale_at;
  for (int next = 0; next < count; next += 4) {
    const int64_t word = std::min(next, count - 4);
    const int64_t at = words_at + 4 * word;
    char *line = words + word * kLine;
    const std::array stored{records[0] + at, records[1] + at, records[2] + at, records[3] + at};
    const std::array lines{line, line + kLine, line + 2 * kLine, line + 3 * kLine};
    kDirection == Direction::kPack ? transpose_words(stored, lines)
                                   : transpose_words(lines, stored);
  }
#pragma GCC unroll 4
  for (char *record : records) {
    char *from = kDirection == Direction::kPack ? record + loose_at : loose;
    char *to = kDirection == Direction::kPack ? loose : record + loose_at;
    // With a constant size, each is one move.
    if (loose_bytes == 1) memcpy(to, from, 1);
    if (loose_bytes == 2) memcpy(to, from, 2);
    loose += loose_bytes;
  }
}

template <Direction kDirection>
__attribute__((flatten)) void copy_records(const PackedHeader &header, int64_t first,
                                           const View &matrix, char *packed) {
  const BlockFormat format = block_format(header.type);
  const int64_t bytes = info(header.type).bytes();
  const int64_t stride = storage_bytes(header.type, matrix.strides[1]);
  const int64_t columns = header.n - first;
  char padding[kLargestRecordBytes] = {};
  char *words = packed + header.words_offset(0, first);
  char *loose = packed + header.loose_offset(0, first);
  char *record = matrix.at(first * matrix.strides[1]);
  for (char *end = record + storage_bytes(header.type, header.k); record < end; record += bytes) {
    const auto of = [&](int64_t column) {
      return column < columns ? record + column * stride : padding;
    };
    for (int64_t at = 0; at < kBlockPanelColumns; at += 4) {
      copy_four_records<kDirection>(format, {of(at), of(at + 1), of(at + 2), of(at + 3)},
                                    words + 4 * at, loose + at * format.loose_bytes());
    }
    words += int64_t{4} * kBlockPanelColumns * format.words();
    loose += int64_t{kBlockPanelColumns} * format.loose_bytes();
  }
}

// The rows that have the same place in their steps are evenly spaced on both sides.
template <Direction kDirection>
void copy_elements(const PackedHeader &header, int64_t first, const View &matrix, char *packed) {
  const int64_t step = header.step_length;
  const int64_t columns = std::min<int64_t>(header.panel_columns, header.n - first);
  for (int64_t row = 0; row < std::min(step, header.k); ++row) {
    struct {
      char *data;
      int64_t row_stride, column_stride;
    } from{matrix.at(row * matrix.strides[0] + first * matrix.strides[1]), step * matrix.strides[0],
           matrix.strides[1]},
        to{packed + header.offset_of(row, first), step * header.panel_columns, step};
    if (kDirection == Direction::kUnpack) std::swap(from, to);
    copy_matrix(from.data, from.row_stride, from.column_stride, to.data, to.row_stride,
                to.column_stride, divide_up(header.k - row, step), columns,
                info(header.type).bytes());
  }
}

}  // namespace

// Each step can be undone, so no change within one word leaves the result as it was.
uint64_t PackedHeader::right_checksum() const {
  uint64_t words[offsetof(PackedHeader, checksum) / sizeof(uint64_t)];
  memcpy(words, this, sizeof(words));
  uint64_t sum = 0;
  for (const uint64_t word : words) {
    sum = (sum ^ word) * 0x9E3779B97F4A7C15;
    sum ^= sum >> 32;
  }
  return sum;
}

int64_t PackedHeader::offset_of(int64_t row, int64_t column) const {
  const int64_t in_step = descending != 0 ? step_length - 1 - row % step_length : row % step_length;
  const int64_t in_panel =
      (row / step_length * panel_columns + column % panel_columns) * step_length + in_step;
  return static_cast<int64_t>(sizeof(*this)) +
         storage_bytes(type, column / panel_columns * panel_elements() + in_panel);
}

int64_t PackedHeader::words_offset(int64_t row, int64_t column) const {
  const int64_t words = record_number(*this, row, column) * block_format(type).words();
  return static_cast<int64_t>(sizeof(*this)) +
         4 * (words * kBlockPanelColumns + column % kBlockPanelColumns);
}

int64_t PackedHeader::loose_offset(int64_t row, int64_t column) const {
  const int64_t place =
      record_number(*this, row, column) * kBlockPanelColumns + column % kBlockPanelColumns;
  return words_offset(0, panels() * kBlockPanelColumns) + place * block_format(type).loose_bytes();
}

void PackedWeights::read_record(int64_t row, int64_t column, char *record) const {
  const BlockFormat &format = block_format(header.type);
  copy_matrix(data + header.words_offset(row, column), 0, kBlockPanelColumns,
              record + format.words_at(), 0, 1, 1, format.words(), 4);
  memcpy(record + format.scale_at, data + header.loose_offset(row, column), format.loose_bytes());
}

void pack_panel(const PackedHeader &header, int64_t panel, const View &matrix, char *packed) {
  const int64_t first = panel * header.panel_columns;
  if (is_block(header.type)) return copy_records<Direction::kPack>(header, first, matrix, packed);
  copy_elements<Direction::kPack>(header, first, matrix, packed);
}

void unpack_panel(const PackedWeights &weights, int64_t panel, const View &matrix) {
  const PackedHeader &header = weights.header;
  const auto copy =
      is_block(header.type) ? copy_records<Direction::kUnpack> : copy_elements<Direction::kUnpack>;
  copy(header, panel * header.panel_columns, matrix, const_cast<char *>(weights.data));
}

int64_t PackedHeader::sums_offset() const {
  return static_cast<int64_t>(sizeof(*this)) +
         round_up(storage_bytes(type, panels() * panel_elements()), sizeof(int64_t));
}

int64_t PackedHeader::size() const {
  return sums_offset() + (is_integer(type) ? panels() * panel_columns * 8 : 0);
}

widen_status check_padding(const PackedWeights &weights, const char *name, widen_error *error) {
  const PackedHeader &header = weights.header;
  const int64_t columns = header.checksum == 0 ? header.panels() * header.panel_columns : 0;
  for (int64_t column = header.n; column < columns; ++column) {
    for (int64_t row = 0; row < header.k; ++row) {
      const char *element = weights.at(row, column);
      if (!std::all_of(element, element + info(header.type).bytes(), std::logical_not()))
        return refuse_damaged(name, error);
    }
  }
  return WIDEN_OK;
}

widen_status open_packed(const void *data, size_t size, const char *name, PackedWeights &weights,
                         widen_error *error) {
  PackedHeader &header = weights.header;
  if (reinterpret_cast<uintptr_t>(data) % sizeof(int64_t) != 0) {
    return WIDEN_INVALID(error, "%s is not aligned to 8 bytes", name);
  }
  if (size < sizeof(header)) {
    return WIDEN_INVALID(error, "%s is cut short: it has %zu bytes, and its header alone takes %zu",
                         name, size, sizeof(header));
  }
  memcpy(&header, data, sizeof(header));
  if (memcmp(header.magic, kPackedMagic, sizeof(kPackedMagic)) != 0) {
    return WIDEN_INVALID(error, "%s does not hold packed weights: its header is not Widen's", name);
  }
  if (header.version > kPackedVersion) {
    return WIDEN_INVALID(error,
                         "%s has format version %d, and this release reads up to version %d; use "
                         "a newer release, or pack the weights again",
                         name, header.version, kPackedVersion);
  }
  if (!is_sound(header)) return refuse_damaged(name, error);
  if (static_cast<uint64_t>(header.size()) > size) {
    return WIDEN_INVALID(error,
                         "%s is cut short or damaged: it has %zu bytes, and its header describes "
                         "%" PRId64,
                         name, size, header.size());
  }
  if (!is_intact(header)) return refuse_damaged(name, error);
  weights.data = static_cast<const char *>(data);
  return WIDEN_OK;
}

}  // namespace widen
