// The contract's exp, sigmoid and SiLU of an f32, with every operation rounded.
#pragma once

#include "Halide.h"

namespace widen {

// Not named exp, which argument-dependent lookup would confuse with Halide's own.
Halide::Expr exponential(const Halide::Expr &x);
// The same in fewer steps, where `x` is not above 0. NaN gives NaN.
Halide::Expr exp_of_negative(const Halide::Expr &x);

Halide::Expr sigmoid(const Halide::Expr &x);
// x sigmoid(logit), where the two have one sign.
Halide::Expr times_sigmoid(const Halide::Expr &x, const Halide::Expr &logit);
Halide::Expr silu(const Halide::Expr &x);

}  // namespace widen
