// Rewritings of lowered GPU kernels that both targets need.
#pragma once

#include <string>

#include "Halide.h"

namespace widen::gpu {

// A Func that a whole block computes in MemoryType::Register must have the threads as its outer
// storage axes. Halide gives each thread a copy of all of it, which then lands in memory. This
// leaves each thread its own part. It also drops atomic(), which only permits a dot instruction.
Halide::Internal::Stmt keep_own_registers(const Halide::Internal::Stmt &kernel);

// Whether this buffer of a pipeline holds its PTX or SPIR-V.
bool is_gpu_module(const Halide::Buffer<> &buffer);
std::string bytes_of(const Halide::Buffer<> &buffer);

}  // namespace widen::gpu
