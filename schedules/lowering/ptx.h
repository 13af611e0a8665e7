// Ways around the faults of Halide's and LLVM's PTX, for Machine::lower and Machine::finish.
#pragma once

#include "Halide.h"

namespace widen::gpu {

Halide::Internal::Stmt lower_for_ptx(const Halide::Internal::Stmt &kernel);
std::string finish_ptx(const std::string &module);
std::string with_launch_bounds(const std::string &code, int blocks);
// The part of finish_ptx() that Halide's own runtime needs too.
std::string name_shared_memory(const std::string &module);

}  // namespace widen::gpu
