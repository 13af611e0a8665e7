// An average fits its type, though the sum behind it may not. That sum is then taken again, with
// each term scaled down.
#pragma once

#include "runtime/tables/types.h"

namespace widen {

inline constexpr double kHeadroom = 0x1p-48;

constexpr bool sum_may_overflow(widen_type terms, widen_type accumulator) {
  return is_float(terms) && info(terms).exponent_bits == info(accumulator).exponent_bits;
}

}  // namespace widen
