// From a finished sum to the stored result, in the contract's steps. It holds no schedule.
#pragma once

#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// What an output takes beside its sum. A schedule may give any of them; the others are read from
// the inputs, if the spec has them.
struct EpilogueValues {
  Halide::Expr c, gate, a_scale;  // as they are stored
  Halide::Expr b_scale, bias;     // from the next two functions
};

// From stored elements. A step that the call skips gets its identity.
Halide::Expr column_scale(const GemmInputs &inputs, const Halide::Expr &stored);
Halide::Expr column_bias(const GemmInputs &inputs, const Halide::Expr &stored);

Halide::Expr epilogue(const GemmInputs &inputs, const Halide::Expr &sum, const Halide::Expr &n,
                      const Halide::Expr &m, EpilogueValues values = {});

}  // namespace widen
