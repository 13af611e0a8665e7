// A softmax or a norm whose arguments have been checked.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/selection.h"
#include "runtime/core/view.h"

namespace widen {

struct RowCall {
  Spec spec;
  View in, out;       // a row lies along the last axis
  View weight, bias;  // of one axis, or absent
  float eps = 0;

  int64_t length() const { return in.shape[in.rank - 1]; }
};

// Deals the rows out to the CPU's threads. The call may not be empty.
widen_status run_rows(const RowCall &call, const Selection &selection, const Execution &execution,
                      widen_error *error);

}  // namespace widen
