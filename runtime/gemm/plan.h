// Which pipeline a GEMM call runs, and how its output is cut into rectangles, one for each task.
#pragma once

#include "runtime/execution.h"
#include "runtime/gemm_call.h"
#include "runtime/gemm_variants.h"

namespace widen {

// The strides of a matrix as a pipeline takes them: 1 along an axis of extent 1.
struct Strides {
  explicit Strides(const View &view)
      : row(view.shape[view.rank - 2] == 1 ? 1 : view.strides[view.rank - 2]),
        column(view.shape[view.rank - 1] == 1 ? 1 : view.strides[view.rank - 1]) {}
  int64_t row, column;
};

struct GemmPlan {
  GemmVariant variant;
  int64_t rows, columns;  // of a rectangle that no edge cuts
  int64_t down, across;   // rectangles in one matrix
  int32_t threads;
  // Pipelines take contiguous rows, so these pass through the workspace otherwise.
  bool copies_out, copies_c;
  int64_t workspace_bytes;
};

// Whether every stride that a pipeline would see fits in its 32 bits.
bool fits_pipelines(const GemmCall &call);

// `exact`: do without the bf16 dot instruction.
GemmPlan plan_call(const GemmCall &call, const Selection &selection, const Execution &execution,
                   bool exact);

}  // namespace widen
