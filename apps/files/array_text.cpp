#include "apps/files/array_text.h"

#include <charconv>
#include <cmath>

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

}  // namespace widen::files
