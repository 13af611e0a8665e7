// A cast from a block format, or to one.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/view.h"
#include "runtime/tables/kernel.h"

namespace widen {

// Finds the axis along which the view's records lie, and checks that they are whole.
widen_status find_record_axis(const View &view, const char *name, int &axis, widen_error *error);

// Refuses an input, which must be on the host, with a value too large for a scale of `format`.
widen_status check_scales_fit(View in, widen_type format, int record_axis,
                              const Execution &execution, widen_error *error);

// Without a pipeline, the reference converts.
widen_status cast_blocks(View in, View out, int record_axis, Pipeline pipeline,
                         const Execution &execution, widen_error *error);

}  // namespace widen
