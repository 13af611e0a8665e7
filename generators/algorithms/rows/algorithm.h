// All the arithmetic of softmax and the norms.
#pragma once

#include <functional>
#include <vector>

#include "Halide.h"
#include "runtime/tables/reduce_variants.h"
#include "runtime/tables/row_spec.h"

namespace widen {

// Rows of up to kLongestRow f32.
struct RowValues {
  std::vector<Halide::Var> at;  // which row
  Halide::Expr length;
  std::function<Halide::Expr(const Halide::Expr &position)> read;
};

// The first axis of a Func that holds rows, and that of one that holds their lanes.
struct RowVars {
  Halide::Var position{"position"}, lane{"lane"}, part{"part"};
};

// The reductions' fixed order, for one row at a time.
struct RowSum {
  RowSum(const RowValues &rows, bool of_squares);

  Halide::Func lanes{"lanes"};  // (lane, part, at...): whole steps, and then the rest
  Halide::RDom steps;
  std::vector<Halide::Func> merges;  // (part, at...), each of 16 parts of the one before it
  Halide::Expr value;
};

// It may pass over a NaN, which spoils its row's sum anyway.
struct RowLargest {
  // No value depends on the number of lanes, which is a power of two.
  explicit RowLargest(const RowValues &rows, int lane_count = kRadix);

  Halide::Func lanes{"peaks"};  // (lane, at...), over whole steps
  Halide::RDom steps;
  Halide::Func largest{"largest"};  // (at...)
};

// f(first..., at...)
Halide::FuncRef of_row(const Halide::Func &f, std::vector<Halide::Expr> first,
                       const std::vector<Halide::Var> &at);
// The rows that a Func of (position, at...) holds.
RowValues rows_in(const Halide::Func &values, const RowValues &like);

// exp(x - the row's largest), at `position`.
Halide::Expr softmax_weight(const RowValues &rows, const RowLargest &peak);
Halide::Expr inverse_of(const RowSum &weights);

}  // namespace widen
