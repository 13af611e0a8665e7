// The types as their standards define them, in arithmetic on real numbers. This shares nothing with
// the type table or with the reference, both of which work on bits.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/include/widen_types.h"

namespace widen::test {

// Holds every i64 and every f64.
using Real = long double;

// The contract's narrowing of `value`.
Real nearest(widen_type type, Real value);

// The value of a stored element. tf32 is not rounded.
Real value_of(widen_type type, const void *element);

// The points halfway between neighbouring values from 0 up, and the one past the largest value.
// For types of at most 19 bits.
std::vector<double> midpoints(widen_type type);

}  // namespace widen::test
