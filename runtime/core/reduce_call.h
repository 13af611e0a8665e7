// A reduction whose arguments have been checked.
#pragma once

#include <cstdint>

#include "runtime/core/view.h"
#include "runtime/tables/reduce_spec.h"

namespace widen {

// Each result comes from one line: the input's elements along the reduced axes, in row-major order.
struct ReduceCall {
  Spec spec;
  View lines;            // the input's other axes: the first element of each line
  View out;              // of the same shape: the first result of each line
  View line;             // the reduced axes; only the shape and the strides count
  int64_t out_step = 0;  // cumsum: from one result of a line to the next

  // The axes of `lines`, and then those of `line`.
  View in() const;
};

widen_status check_reduce(const widen_reduce_args &args, ReduceCall &call, widen_error *error);

}  // namespace widen
