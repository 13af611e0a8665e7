// Ways around the faults of Halide's and LLVM's PTX, for Machine::lower and Machine::finish.
#pragma once

#include "Halide.h"

namespace widen::gpu {

Halide::Internal::Stmt lower_for_ptx(const Halide::Internal::Stmt &kernel);
std::string finish_ptx(const std::string &module, bool in_place);
std::string with_launch_bounds(const std::string &code, int blocks);

}  // namespace widen::gpu
