#pragma once

#include "runtime/core/view.h"
#include "runtime/tables/spec.h"

namespace widen {

// A checked cast. The gate may be absent, and otherwise has the shape of the others.
struct CastCall {
  Spec spec;
  View in, gate, out;
  int record_axis = -1;  // if either side is in a block format
};

}  // namespace widen
