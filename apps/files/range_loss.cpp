#include "apps/files/range_loss.h"

#include <cmath>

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

}  // namespace

std::string range_loss(const Array &array, widen_type type) {
  if (holds(type, array.type)) return "";
  const TypeInfo &to = info(type);
  const Range range(to);
  const int64_t total = array.elements();
  int64_t too_large = 0;
  int64_t infinite = 0;
  int64_t nan = 0;
  for (int64_t i = 0; i < total; ++i) {
    const long double value = array.value(i);
    if (range.has(value)) continue;
    ++(std::isnan(value) ? nan : std::isinf(value) && to.is_float() ? infinite : too_large);
  }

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
