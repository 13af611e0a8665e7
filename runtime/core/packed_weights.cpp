#include "runtime/core/packed_weights.h"

#include <algorithm>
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

// Calls move(offset in the packed weights, offset in the record, bytes) for each part of a record.
template <typename Move>
void for_each_part(const PackedHeader &header, int64_t row, int64_t column, const Move &move) {
  const BlockFormat &format = block_format(header.type);
  const int64_t first = header.words_offset(row, column);
  for (int64_t word = 0; word < format.words(); ++word)
    move(first + 4 * word * kBlockPanelColumns, format.words_at() + 4 * word, 4);
  move(header.loose_offset(row, column), format.scale_at, format.loose_bytes());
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
  for_each_part(header, row, column, [&](int64_t from, int64_t to, int bytes) {
    memcpy(record + to, data + from, bytes);
  });
}

void pack_record(const PackedHeader &header, int64_t row, int64_t column, const char *record,
                 char *packed) {
  for_each_part(header, row, column, [&](int64_t to, int64_t from, int bytes) {
    memcpy(packed + to, record + from, bytes);
  });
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
