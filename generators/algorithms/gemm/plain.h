// The whole GEMM in its own coordinates, with nothing staged. Autoschedulers start from this.
#pragma once

#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// Defines out(n, m), and returns the sums of its blocks: (n, m, block, batch).
Halide::Func define_plain_gemm(const GemmInputs &inputs, Halide::Func out);

// The extents that an autoscheduler plans for: the spec's, and 1024 where it fixes none.
void add_estimates(const GemmInputs &inputs, Halide::Func out);

// An element of A or B in `type`, less its zero point if `zeros` is defined.
Halide::Expr centred(const GemmInputs &inputs, widen_type from, const Halide::Expr &stored,
                     const Halide::Parameter &zeros, const Halide::Expr &index, Halide::Type type);

}  // namespace widen
