#include "apps/files/range_loss.h"

#include <algorithm>
#include <cmath>

#include "runtime/reference/blocks.h"
#include "runtime/reference/convert.h"

namespace widen::files {
namespace {

// The values that round to a finite value of a type without its range getting in the way.
class Range {
 public:
  explicit Range(const TypeInfo &type) {
    if (!type.is_float()) {
      // The lowest is even and the highest odd, so only the lower tie rounds inward.
      low_ = type.lowest() - 0.5L;
      high_ = std::nextafter(type.highest() + 0.5L, 0.0L);
      return;
    }
    const auto value_of = [&type](uint64_t code) -> long double {
      const uint64_t bits = code << type.padding_bits();
      return reference::load_double(type.type, &bits);
    };
    const long double largest = value_of(type.largest_code());
    const long double tie = largest + (largest - value_of(type.largest_code() - 1)) / 2;
    high_ = type.largest_code() % 2 == 0 ? tie : std::nextafter(tie, 0.0L);
    low_ = -high_;
  }

  bool has(long double value) const { return value >= low_ && value <= high_; }

 private:
  long double low_;
  long double high_;
};

// In the order of memory.
template <typename Visit>
void for_each_value(const Array &array, const Visit &visit) {
  const int64_t total = array.elements();
  if (!is_block(array.type)) {
    for (int64_t i = 0; i < total; ++i) visit(array.value(i));
    return;
  }
  for (int64_t first = 0; first < total; first += kGroupLength) {
    const reference::WeightGroup group(array.type, array.at(first), first);
    for (int k = 0; k < kGroupLength; ++k) visit(group.weight(k));
  }
}

// Where the index-th element in row-major order lies.
int64_t offset_of(const Array &array, int64_t index) {
  int64_t offset = 0;
  for (int axis = array.rank(); axis-- > 0; index /= array.shape[axis])
    offset += index % array.shape[axis] * array.strides[axis];
  return offset;
}

// A block format's range is that of its f16 scales.
std::string scale_loss(const Array &array, widen_type type) {
  constexpr float kLargestHalf = 65504;  // no scale is larger than its group's values
  const int64_t groups = array.elements() / kGroupLength;
  int64_t infinite = 0;
  int64_t nan = 0;
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = offset_of(array, group * kGroupLength);
    float values[kGroupLength];
    for (int k = 0; k < kGroupLength; ++k)
      values[k] = static_cast<float>(array.value(first + k * array.strides.back()));
    const auto is_small = [](float value) { return std::fabs(value) <= kLargestHalf; };
    if (std::all_of(std::begin(values), std::end(values), is_small)) continue;
    char record[reference::kLargestRecordBytes];
    reference::write_record(type, values, record);
    const float scale = reference::WeightGroup(type, record, 0).scale;
    if (!std::isfinite(scale)) ++(std::isnan(scale) ? nan : infinite);
  }

  std::string text;
  const auto add = [&](int64_t count, const char *fate) {
    if (count == 0) return;
    text += (text.empty() ? "" : "; ") + std::to_string(count) + " of " + std::to_string(groups) +
            " groups have a scale that " + fate + " " + info(type).name;
  };
  add(infinite, "overflowed to infinity in");
  add(nan, "is NaN in");
  return text;
}

}  // namespace

std::string range_loss(const Array &array, widen_type type) {
  if (type == array.type || holds(type, array.type)) return "";
  if (is_block(type)) return scale_loss(array, type);
  const TypeInfo &to = info(type);
  const Range range(to);
  const int64_t total = array.elements();
  int64_t too_large = 0;
  int64_t infinite = 0;
  int64_t nan = 0;
  for_each_value(array, [&](long double value) {
    if (range.has(value)) return;
    ++(std::isnan(value) ? nan : std::isinf(value) && to.is_float() ? infinite : too_large);
  });

  std::string text;
  const auto add = [&](int64_t count, const char *fate) {
    if (count == 0) return;
    text += (text.empty() ? "" : "; ") + std::to_string(count) + " of " + std::to_string(total) +
            " values " + fate + " " + to.name;
  };
  add(too_large, to.saturates ? "saturated to the range of" : "overflowed to infinity in");
  if (to.encoding == Encoding::kFiniteOnly) add(infinite, "went from infinity to NaN in");
  if (!to.is_float()) add(nan, "went from NaN to 0 in");
  return text;
}

}  // namespace widen::files
