// Whether the exact results of integers fit in i64. This is settled before any result is written.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/reduce_call.h"

namespace widen {

bool may_overflow(const ReduceCall &call);

// Reads the input, which must be on the host, once; and twice if its values are very large.
widen_status check_sums_fit(const ReduceCall &call, const Execution &execution, widen_error *error);

}  // namespace widen
