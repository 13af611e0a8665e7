// Ways around the faults of Halide's SPIR-V, for Machine::lower and Machine::finish.
#pragma once

#include "Halide.h"

namespace widen::gpu {

Halide::Internal::Stmt lower_for_spirv(const Halide::Internal::Stmt &kernel);
std::string finish_spirv(const std::string &module, bool in_place);

}  // namespace widen::gpu
