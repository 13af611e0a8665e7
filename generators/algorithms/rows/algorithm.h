// All the arithmetic of softmax and the norms.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "Halide.h"
#include "runtime/tables/reduce_variants.h"
#include "runtime/tables/row_spec.h"

namespace widen {

// Rows of up to kLongestRow f32.
struct RowValues {
  std::vector<Halide::Var> at;  // which row
  Halide::Expr length;          // it may differ from row to row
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
  explicit RowLargest(const RowValues &rows, int lane_count = kRadix,
                      const Halide::Expr &least = -INFINITY);

  Halide::Func lanes{"peaks"};  // (lane, at...), over whole steps
  Halide::RDom steps;
  Halide::Func largest{"largest"};  // (at...)
};

// Whether an element, as it is stored, is -infinity or a false of kBooleanMask.
Halide::Expr hides(widen_type type, const Halide::Expr &stored);

// The positions of a row that count, numbered from 0.
struct Visible {
  Halide::Expr count;
  std::function<Halide::Expr(const Halide::Expr &number)> position;

  // The row that those alone make.
  RowValues of(const RowValues &rows) const;
  // The same, filled up to the old length.
  RowValues padded(const RowValues &rows, float filler) const;
};

// Finds them one after another. Where `hidden` reads true, a position does not count.
struct VisibleScan : Visible {
  explicit VisibleScan(const RowValues &hidden);

  Halide::Func numbers{"numbers"};      // (position, at...): how many before it count
  Halide::Func positions{"positions"};  // (number, at...)
};

// f(first..., at...)
Halide::FuncRef of_row(const Halide::Func &f, std::vector<Halide::Expr> first,
                       const std::vector<Halide::Var> &at);
// The rows that a Func of (position, at...) holds.
RowValues rows_in(const Halide::Func &values, const RowValues &like);

// exp(x - the row's largest), at `position`.
Halide::Expr softmax_weight(const RowValues &rows, const RowLargest &peak);
Halide::Expr inverse_of(const Halide::Expr &sum);

}  // namespace widen
