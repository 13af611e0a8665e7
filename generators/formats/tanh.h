// The contract's tanh and GELU's tanh form of an f32, with every operation rounded.
#pragma once

#include "Halide.h"

namespace widen {

// Not named tanh, which argument-dependent lookup would confuse with Halide's own.
Halide::Expr hyperbolic_tangent(const Halide::Expr &x);
Halide::Expr gelu_tanh(const Halide::Expr &x);

}  // namespace widen
