// Tensor cores, which Halide 21 lacks.
#pragma once

#include "schedules/gpu/mma.h"

namespace widen::gpu {

// Turns the loops of schedules/gpu/mma.h into calls, and then those calls into mma.sync.
Halide::Internal::Stmt call_tensor_cores(const Halide::Internal::Stmt &kernel);
std::string inline_tensor_cores(const std::string &ptx);

}  // namespace widen::gpu
