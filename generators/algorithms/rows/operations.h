// Softmax and the norms, whole. Each defines out(position, row).
#pragma once

#include <optional>

#include "generators/algorithms/rows/algorithm.h"
#include "generators/formats/conversions.h"

namespace widen {

// Whatever the spec does not ask for is undefined.
struct RowInputs {
  Spec spec;
  Conversions conversions;
  // What is stored at a position: of the input, in `row`, and of the two vectors.
  std::function<Halide::Expr(const Halide::Expr &position)> element, weight, bias;
  Halide::Expr length, eps, has_weight, has_bias;
  std::optional<Visible> visible;  // of a softmax, if the schedule has found that beforehand
  int peak_lanes = kRadix;
  Halide::Var row{"row"};
};

struct RowPasses {
  std::vector<RowLargest> peaks;
  std::vector<VisibleScan> scans;
  std::vector<Halide::Func> rows;  // (position, row)
  // Each value of a row, and the sum that it is made of.
  std::vector<std::pair<Halide::Func, RowSum>> values;
};

// What a schedule places.
struct RowStages {
  RowPasses every_row;
  // Each choice has a row's values. It needs its passes, and the next choice, only for a row whose
  // earlier passes will not do.
  std::vector<std::pair<Halide::Func, RowPasses>> choices;
};

RowStages define_softmax(const RowInputs &inputs, Halide::Func out);
RowStages define_norm(const RowInputs &inputs, Halide::Func out);

}  // namespace widen
