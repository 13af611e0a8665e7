#include "apps/harness/compare.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>

#include "apps/harness/values.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/status.h"

namespace widen::harness {
namespace {

uint64_t bits_with_one_nan(widen_type type, const char *element) {
  const bool is_nan = is_float(type) && std::isnan(reference::load_double(type, element));
  return is_nan ? UINT64_MAX : load_bits(type, element);
}

std::string element_text(widen_type type, const char *element) {
  if (is_integer(type)) return std::to_string(reference::load_integer(type, element));
  return Text()
      .add("%.17g (0x%0*" PRIX64 ")", reference::load_double(type, element), 2 * info(type).bytes(),
           load_bits(type, element))
      .c_str();
}

bool is_clone(const Tensor &first, const Tensor &second) {
  const auto offset = [](const Tensor &tensor) { return tensor.at(0) - tensor.memory().begin(); };
  return first.strides() == second.strides() && offset(first) == offset(second) &&
         std::equal(first.memory().begin(), first.memory().end(), second.memory().begin(),
                    second.memory().end());
}

std::string record_difference(const Tensor &got, const Tensor &expected) {
  const std::vector<char *> ours = got.elements();
  const auto same = [&](const char *first, const char *second) {
    return memcmp(first, second, info(got.type()).bytes()) == 0;
  };
  const auto first =
      std::mismatch(ours.begin(), ours.end(), expected.elements().begin(), same).first;
  return first == ours.end() ? "" : "record " + std::to_string(first - ours.begin()) + " differs";
}

}  // namespace

double spacing(const TypeInfo &type, double value) {
  if (!type.is_float()) return 1;
  return std::ldexp(2 * std::abs(value) + std::ldexp(1, 1 - type.exponent_bias()),
                    -type.fraction_bits());
}

std::string difference(const Tensor &got, const Tensor &expected,
                       const std::vector<double> &tolerances) {
  const widen_type type = got.type();
  if (type != expected.type() || got.shape() != expected.shape()) {
    return "got " + got.text() + ", expected " + expected.text();
  }
  if (is_clone(got, expected)) return "";
  if (is_block(type)) return record_difference(got, expected);
  const std::vector<char *> ours = got.elements();
  const std::vector<char *> theirs = expected.elements();
  const auto agree = [&](size_t at) {
    if (load_bits(type, ours[at]) == load_bits(type, theirs[at])) return true;
    if (bits_with_one_nan(type, ours[at]) == bits_with_one_nan(type, theirs[at])) return true;
    if (!tolerances.empty() && tolerances[at] == kAnyValue) return true;
    return !tolerances.empty() &&
           std::abs(reference::load_double(type, ours[at]) -
                    reference::load_double(type, theirs[at])) <= tolerances[at];
  };
  size_t first = 0;
  size_t count = 0;
  for (size_t at = 0; at < ours.size(); ++at) {
    if (!agree(at) && count++ == 0) first = at;
  }
  if (count == 0) return "";
  return "out" + got.index_text(first) + " is " + element_text(type, ours[first]) + ", expected " +
         element_text(type, theirs[first]) + "; " + std::to_string(count) + " of " +
         std::to_string(ours.size()) + " differ";
}

uint64_t digest(const Tensor &tensor, uint64_t so_far) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  const Tensor values = tensor.decoded();
  for (const char *element : values.elements()) {
    so_far = (so_far + bits_with_one_nan(values.type(), element) + 1) * kOddMultiplier;
    so_far ^= so_far >> 29;
  }
  return so_far;
}

}  // namespace widen::harness
