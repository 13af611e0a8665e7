#include "apps/harness/exact/real.h"

#include <algorithm>

namespace widen::exact {
namespace {

Real whole(Real value, Rounding rounding) {
  return rounding == Rounding::kTowardZero ? std::trunc(value) : std::rint(value);
}

}  // namespace

Real unit_roundoff(widen_type type) {
  return std::ldexp(1.0, -1 - info(type).fraction_bits());
}

Real smallest_normal(widen_type type) {
  return std::ldexp(1.0, 1 - info(type).exponent_bias());
}

Real smallest_subnormal(widen_type type) {
  return smallest_normal(type) * 2 * unit_roundoff(type);
}

Real largest_finite(widen_type type) {
  const TypeInfo &t = info(type);
  const uint64_t one = uint64_t{1} << t.fraction_bits();
  const int exponent = static_cast<int>(t.largest_code() / one) - t.exponent_bias();
  return std::ldexp(static_cast<double>(one + t.largest_code() % one),
                    exponent - t.fraction_bits());
}

Real narrowed(widen_type type, Real value, Rounding rounding, Real zero_point) {
  const TypeInfo &to = info(type);
  if (!to.is_float()) {
    if (std::isnan(value)) value = 0;
    return std::clamp<Real>(whole(value, rounding) + zero_point, to.lowest(), to.highest());
  }
  if (std::isinf(value) && to.encoding == Encoding::kFiniteOnly) return NAN;
  if (!std::isfinite(value) || value == 0) return value;
  const int step = std::max(std::ilogb(value), 1 - to.exponent_bias()) - to.fraction_bits();
  const Real rounded = std::ldexp(whole(std::ldexp(value, -step), rounding), step);
  if (std::fabs(rounded) <= largest_finite(type)) return rounded;
  return std::copysign(to.saturates ? largest_finite(type) : INFINITY, value);
}

Real wrapped(widen_type type, Real value) {
  const Real period = std::ldexp(1.0, info(type).value_bits);
  return value - period * std::floor((value - info(type).lowest()) / period);
}

}  // namespace widen::exact
