// Calls a pipeline on one rectangle of a GEMM's output.
#pragma once

#include "runtime/gemm/plan.h"

namespace widen {

// Returns false if the workspace was too small.
bool run_rectangle(const GemmCall &call, const Selection &selection, const GemmPlan &plan,
                   Pipeline pipeline, int64_t task, Workspace workspace);

}  // namespace widen
