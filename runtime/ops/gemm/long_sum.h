// Few outputs of a long float sum. Lanes and threads take different blocks, whose sums are then
// added in order.
#pragma once

#include "runtime/ops/gemm/plan.h"

namespace widen {

// Whether a call that would run `variant` gains by that.
bool splits_sum(const GemmCall &call, const Selection &selection, const Execution &execution,
                GemmVariant variant);

widen_status run_split_sum(const GemmCall &call, const Selection &selection,
                           const Execution &execution, GemmVariant variant, widen_error *error);

}  // namespace widen
