// The contract's exp and SiLU of an f32, with every operation rounded.
#pragma once

#include "Halide.h"

namespace widen {

// `x` must not be above 0. NaN gives NaN.
Halide::Expr exp_of_negative(const Halide::Expr &x);
Halide::Expr silu(const Halide::Expr &x);

}  // namespace widen
