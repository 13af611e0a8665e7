// A product with quantize-a. The threads round A once, into memory that they share, and then
// multiply.
#pragma once

#include "runtime/ops/gemm/plan.h"

namespace widen {

widen_status run_quantized(const GemmCall &call, const Selection &selection,
                           const Execution &execution, GemmVariant variant, widen_error *error);

}  // namespace widen
