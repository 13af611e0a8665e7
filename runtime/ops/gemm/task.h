// Calls a pipeline on one task's share of a GEMM's output.
#pragma once

#include "runtime/ops/gemm/plan.h"

namespace widen {

enum class TaskEnd {
  kDone,
  kShortOfRoom,     // the workspace was too small
  kMayHaveFlushed,  // the bf16 dot instruction met operands that it cannot be trusted with
};

TaskEnd run_task(const GemmCall &call, const Selection &selection, const GemmPlan &plan,
                 Pipeline pipeline, int64_t task, Workspace workspace);

}  // namespace widen
