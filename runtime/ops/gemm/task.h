// Calls a pipeline on one task's share of a GEMM's output.
#pragma once

#include <atomic>

#include "runtime/ops/gemm/plan.h"

namespace widen {

enum class TaskEnd {
  kDone,
  kShortOfRoom,     // the workspace was too small
  kMayHaveFlushed,  // the bf16 dot instruction met operands that it cannot be trusted with
};

TaskEnd run_task(const GemmCall &call, const Selection &selection, const GemmPlan &plan,
                 Pipeline pipeline, int64_t task, Workspace workspace);

// Runs every task. If the plan watches, one may set `flushed`, and leave the output unfinished.
widen_status run_plan(const GemmCall &call, const Selection &selection, const Execution &execution,
                      const GemmPlan &plan, widen_error *error,
                      std::atomic<bool> *flushed = nullptr);

}  // namespace widen
