// From a finished sum to the stored result, in the contract's steps. It holds no schedule.
#pragma once

#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// What belongs to one column of the output. Each is undefined unless the spec has it.
struct ColumnValues {
  Halide::Expr scale, bias;
};

// From stored elements. A step that the call skips gets its identity.
Halide::Expr column_scale(const GemmInputs &inputs, const Halide::Expr &stored);
Halide::Expr column_bias(const GemmInputs &inputs, const Halide::Expr &stored);
// Both, straight from the inputs.
ColumnValues read_column_values(const GemmInputs &inputs, const Halide::Expr &n);

Halide::Expr epilogue(const GemmInputs &inputs, const Halide::Expr &sum, const Halide::Expr &n,
                      const Halide::Expr &m, const ColumnValues &column);

}  // namespace widen
