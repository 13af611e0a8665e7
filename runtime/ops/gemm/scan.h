// Whether the bf16 dot instruction gives a call the contract's bits.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/gemm_call.h"
#include "runtime/core/selection.h"

namespace widen {

int32_t least_exponent_of_weights(const PackedHeader &header);

// Reads each bf16 operand once, unless it is packed.
widen_status dot_is_exact(const GemmCall &call, const Selection &selection,
                          const Execution &execution, bool &exact, widen_error *error);

}  // namespace widen
