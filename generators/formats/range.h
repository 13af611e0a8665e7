// Powers of two that bring a float back into range. runtime/reference/range.h defines these too.
#pragma once

#include <utility>

#include "Halide.h"

namespace widen {

// The biased exponent, as an i32.
Halide::Expr exponent_field(const Halide::Expr &x);
Halide::Expr is_finite_float(const Halide::Expr &x);
// The exponent must be that of a normal number.
Halide::Expr power_of_two(Halide::Type type, const Halide::Expr &exponent);

// An average of terms that were scaled by kHeadroom, at its true size. Finite stays finite.
Halide::Expr scaled_back(const Halide::Expr &average);

// A significand from 1 to 2, and an i32 exponent. Zero, infinity and NaN stay, with exponent 0.
std::pair<Halide::Expr, Halide::Expr> split_exponent(const Halide::Expr &x);
// For any exponent. It is rounded once.
Halide::Expr times_power_of_two(const Halide::Expr &x, const Halide::Expr &exponent);

}  // namespace widen
