// The CPUs' form of fused_multiply_add().
#pragma once

#include "Halide.h"

namespace widen {

// It must be the last pass, since Halide would rearrange what it leaves.
void lower_fma(Halide::Pipeline &pipeline, const Halide::Target &target);

}  // namespace widen
