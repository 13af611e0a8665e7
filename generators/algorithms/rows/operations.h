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
  std::vector<Halide::Func> rows;                     // (position, row)
  std::vector<std::pair<Halide::Func, RowSum>> sums;  // (row), and how it is made
  std::vector<Halide::Func> values;                   // (row), made of those
};

// What only some rows need.
struct RareCase {
  Halide::Func applies{"applies"};  // (row), from the passes before
  RowPasses passes;
  Halide::Func values{"rare"};  // (row), of no use unless it applies
};

// What a schedule places. Each rare case lies within the one before it.
struct RowStages {
  RowPasses every_row;
  std::vector<RareCase> rare;
  Halide::Func choice{"choice"};  // (row): it takes the first case's values, if that applies
};

RowStages define_softmax(const RowInputs &inputs, Halide::Func out);
RowStages define_norm(const RowInputs &inputs, Halide::Func out);

}  // namespace widen
