#pragma once

#include "Halide.h"

namespace widen {

// The contract's GELU of an f32 or f64, with every operation rounded.
Halide::Expr gelu(const Halide::Expr &x);

}  // namespace widen
