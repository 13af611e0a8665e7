// The loops over a row that softmax, the norms and attention share.
#pragma once

#include "generators/algorithms/rows/operations.h"
#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

// `consumer` has one value for each row, and takes the sum's.
void schedule_row_sum(RowSum sum, const Halide::Func &consumer);
void schedule_row_largest(RowLargest peak, const Halide::LoopLevel &level);
void schedule_scan(VisibleScan scan, const Halide::LoopLevel &level);
// Gives `out` a loop for each case of the flags that are defined and not constant.
void specialize_each(const Halide::Func &out, const std::vector<Halide::Expr> &flags);

// Computes `work` only where `flag` holds, which is one bool that is computed before it. Halide's
// own skipping gives up once anything within the work has a condition on a Func.
void skip_unless(Halide::Pipeline pipeline, const Halide::Func &flag, const Halide::Func &work);

TargetCode plan_rows(const Spec &spec, const Machine &machine);
// Of softmax or a norm.
void schedule_rows(const RowInputs &inputs, const RowStages &stages, const Machine &machine,
                   bool threaded, Halide::Func out);

}  // namespace widen
