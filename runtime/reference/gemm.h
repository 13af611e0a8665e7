// The GEMM of the contract, in plain scalar code. It defines the right answer.
#pragma once

#include "runtime/execution.h"
#include "runtime/gemm_call.h"

namespace widen::reference {

widen_status gemm(const GemmCall &call, const Execution &execution, widen_error *error);

}  // namespace widen::reference
