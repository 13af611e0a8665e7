// Deals the rows of a softmax or a norm out to threads.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/row_call.h"
#include "runtime/core/selection.h"
#include "runtime/tables/row_spec.h"

namespace widen {

// The call may not be empty.
widen_status run_rows(const RowCall &call, const Selection &selection, const Execution &execution,
                      widen_error *error);

}  // namespace widen
