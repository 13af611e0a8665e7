// What Widen's runtime does before a GEMM, for a whole pipeline, which has no such runtime.
#pragma once

#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// Makes the pipeline refuse what the contract does, and `inputs` skip what an alpha or a beta of 0
// leaves out. Call it before the algorithm is defined.
void check_whole_gemm(GemmInputs &inputs, Halide::Internal::GeneratorBase &generator);

}  // namespace widen
