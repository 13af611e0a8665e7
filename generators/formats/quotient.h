// The last step of a mean.
#pragma once

#include "generators/formats/conversions.h"

namespace widen {

// narrow(f64(sum) / f64(count)), as a stored element. Unless the target is_ieee, the count has at
// most 31 bits, and an f32 sum needs no f64 to become a float of up to 32 bits or a short integer.
Halide::Expr narrowed_quotient(const Conversions &conversions, const Halide::Expr &sum,
                               const Halide::Expr &count, widen_type to);

}  // namespace widen
