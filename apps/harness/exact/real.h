// The number that results are judged in, and what rounding it to a type does.
#pragma once

#include <cmath>

#include "runtime/tables/types.h"

namespace widen::exact {

// Holds every f64 and every i64, and has the range for any product of two of them.
using Real = long double;

// These four take a float type.
Real unit_roundoff(widen_type type);
Real smallest_normal(widen_type type);
Real smallest_subnormal(widen_type type);
Real largest_finite(widen_type type);

enum class Rounding { kNearestEven, kTowardZero };

// The contract's narrowing. Unlike the reference's, it starts from more bits than f64 has.
Real narrowed(widen_type type, Real value, Rounding rounding = Rounding::kNearestEven,
              Real zero_point = 0);

// What is left of a whole number in the bits of an integer type.
Real wrapped(widen_type type, Real value);

inline bool same_value(Real first, Real second) {
  return first == second || (std::isnan(first) && std::isnan(second));
}

}  // namespace widen::exact
