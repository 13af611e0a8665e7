// A softmax or a norm whose arguments have been checked.
#pragma once

#include "runtime/core/view.h"
#include "runtime/tables/spec.h"

namespace widen {

struct RowCall {
  Spec spec;
  View in, out;       // a row lies along the last axis
  View weight, bias;  // of one axis, or absent
  float eps = 0;

  int64_t length() const { return in.shape[in.rank - 1]; }
};

}  // namespace widen
