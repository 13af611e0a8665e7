#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/view.h"
#include "runtime/tables/spec.h"

namespace widen {

// A checked cast. The gate may be absent, and otherwise has the shape of the others.
struct CastCall {
  Spec spec;
  View in, gate, out;
  int record_axis = -1;  // if either side is in a block format
};

widen_status check_cast(const widen_cast_args &args, CastCall &call, widen_error *error);

// Refuses an input, which must be on the host, with a value too large for a scale of `format`.
widen_status check_scales_fit(View in, widen_type format, int record_axis,
                              const Execution &execution, widen_error *error);

}  // namespace widen
