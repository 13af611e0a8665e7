// The GEMM of the contract, in plain scalar code. It defines the right answer.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/gemm_call.h"

namespace widen::reference {

widen_status gemm(const GemmCall &call, const Execution &execution, widen_error *error);

}  // namespace widen::reference
