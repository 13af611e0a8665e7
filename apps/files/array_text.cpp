#include "apps/files/array_text.h"

#include <charconv>
#include <cmath>

#include "runtime/reference/convert.h"

namespace widen::files {
namespace {

constexpr int64_t kPrintedInFull = 256;

template <typename Float>
std::string shortest_text(Float value) {
  const Float size = std::fabs(value);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  char text[64];
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  return {text, std::to_chars(text, text + sizeof(text), value, format).ptr};
}

void add_values(const Array &array, int axis, int64_t offset, std::string &text) {
  if (axis == array.rank()) {
    const long double value = array.value(offset);
    text += !array.is_boolean ? number_text(value, array.type) : value != 0 ? "True" : "False";
    return;
  }
  const bool inner = axis == array.rank() - 1;
  const std::string separator = inner ? ", " : ",\n" + std::string(axis + 1, ' ');
  const int64_t extent = array.shape[axis];
  const int64_t edge = axis >= array.rank() - 2 ? 3 : 1;
  const bool cut = array.elements() > kPrintedInFull && extent > 2 * edge;
  text += '[';
  for (int64_t i = 0; i < extent; ++i) {
    if (i > 0) text += separator;
    if (cut && i == edge) {
      text += "..." + separator;
      i = extent - edge;
    }
    add_values(array, axis + 1, offset + i * array.strides[axis], text);
  }
  text += ']';
}

// The ends of the values that round to a finite value of a type without its range getting in the
// way.
std::pair<long double, long double> range_of(const TypeInfo &type) {
  // The lowest is even and the highest odd, so only the lower tie rounds inward.
  if (!type.is_float()) return {type.lowest() - 0.5L, std::nextafter(type.highest() + 0.5L, 0.0L)};
  const auto value_of = [&type](uint64_t code) -> long double {
    const uint64_t bits = code << type.padding_bits();
    return reference::load_double(type.type, &bits);
  };
  const long double largest = value_of(type.largest_code());
  const long double tie = largest + (largest - value_of(type.largest_code() - 1)) / 2;
  const long double high = type.largest_code() % 2 == 0 ? tie : std::nextafter(tie, 0.0L);
  return {-high, high};
}

}  // namespace

std::string number_text(long double value, widen_type type) {
  if (std::isnan(value)) return "nan";
  if (is_integer(type) && value == std::trunc(value) && value >= INT64_MIN && value <= INT64_MAX) {
    return std::to_string(static_cast<int64_t>(value));
  }
  return holds(WIDEN_F32, type) ? shortest_text(static_cast<float>(value))
                                : shortest_text(static_cast<double>(value));
}

std::string array_text(const Array &array) {
  const std::string type = array.is_boolean ? "bool" : info(array.type).name;
  std::string text = type + " " + list_text(array.shape) + "\n";
  if (array.elements() == 0) return text + "[]\n";
  add_values(array, 0, 0, text);
  return text + "\n";
}

std::string range_loss(const Array &array, widen_type type) {
  if (type == array.type || holds(type, array.type)) return "";
  const TypeInfo &to = info(type);
  // A cast to a block format refuses what is too large.
  const auto [low, high] = range_of(to.is_block() ? info(WIDEN_F64) : to);
  const int64_t total = array.elements();
  int64_t too_large = 0;
  int64_t infinite = 0;
  int64_t nan = 0;
  for (int64_t at = 0; at < total; ++at) {
    const long double value = array.value(at);
    if (value >= low && value <= high) continue;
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
  if (!to.is_float())
    add(nan, to.is_block() ? "made their groups NaN in" : "went from NaN to 0 in");
  return text;
}

}  // namespace widen::files
