// How a GEMM's output is cut into rectangles, and those are dealt out to tasks.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/ops/gemm/variant.h"

namespace widen {

struct GemmPlan {
  GemmVariant variant;
  int64_t rows, columns;  // of a rectangle that no edge cuts
  int64_t down, across;   // rectangles in one matrix
  // A task takes one rectangle, or up to `run` whole matrices of a series of evenly spaced ones.
  int64_t run, series;
  int64_t tasks;
  int32_t threads;
  // Pipelines take contiguous rows, so these pass through the workspace otherwise.
  bool copies_out, copies_c, copies_gate;
  int64_t workspace_bytes;
  bool watches;            // a task stops if the bf16 dot instruction may have flushed
  const char *rounded_a;   // with quantize-a, the rows of the task's rectangle
  const char *block_sums;  // for kGemmTotals: [batch, block, M, N]
};

// Whether every stride that a pipeline would see fits in its 32 bits.
bool fits_pipelines(const GemmCall &call);

GemmPlan plan_call(const GemmCall &call, const Selection &selection, const Execution &execution,
                   GemmVariant variant);

}  // namespace widen
