#include "runtime/packed_weights.h"

#include <cinttypes>
#include <cstring>

namespace widen {
namespace {

// These limits keep every offset within 63 bits.
bool is_sound(const PackedHeader &header) {
  const auto within = [](int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
  };
  return header.version != 0 && is_type(header.type) && info(header.type).operand &&
         within(header.panel_columns, 1, 1024) && within(header.group, 1, 64) &&
         within(header.descending, 0, 1) && within(header.k, 0, kMaxExtent) &&
         within(header.n, 0, kMaxExtent) && header.k * header.n <= int64_t{1} << 56;
}

}  // namespace

int64_t PackedHeader::offset_of(int64_t row, int64_t column) const {
  const int64_t in_group = descending != 0 ? group - 1 - row % group : row % group;
  const int64_t in_panel =
      (row / group * panel_columns + column % panel_columns) * group + in_group;
  return static_cast<int64_t>(sizeof(*this)) +
         (column / panel_columns * panel_elements() + in_panel) * info(type).bytes();
}

int64_t PackedHeader::sums_offset() const {
  return static_cast<int64_t>(sizeof(*this)) +
         round_up(panels() * panel_elements() * info(type).bytes(), sizeof(int64_t));
}

int64_t PackedHeader::size() const {
  return sums_offset() + (is_integer(type) ? panels() * panel_columns * 8 : 0);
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
  if (!is_sound(header)) {
    return WIDEN_INVALID(error, "%s has a damaged header; pack the weights again", name);
  }
  if (static_cast<uint64_t>(header.size()) > size) {
    return WIDEN_INVALID(error,
                         "%s is cut short: it has %zu bytes, and its header describes %" PRId64,
                         name, size, header.size());
  }
  weights.data = static_cast<const char *>(data);
  return WIDEN_OK;
}

}  // namespace widen
