// Halide's autoschedulers, in the place of a schedule.
#pragma once

#include <string>
#include <vector>

#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// Loads the plugin that lies beside libHalide, and asks it for code that runs on one thread.
Halide::AutoschedulerParams load_autoscheduler(const std::string &name);

// It plans for the spec's extents, and 1024 where that fixes none.
void prepare_plain_gemm(const Halide::GeneratorContext &context, const GemmInputs &inputs,
                        Halide::Func block_sums, const Halide::Func &out);
// Gives every other buffer a size, and every scalar a value, and works around the autoscheduler's
// faults. No value changes.
void estimate_arguments(Halide::Internal::AbstractGenerator &generator);

// Lowers an autoscheduled pipeline for Widen's runtime, which does the threading and checks no
// bounds: every loop becomes serial, and no split reaches past the end of its range.
Halide::Module lower_autoscheduled(Halide::Pipeline pipeline,
                                   const std::vector<Halide::Argument> &arguments,
                                   const std::string &name, const Halide::Target &target);

}  // namespace widen
