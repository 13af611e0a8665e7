// Halide's autoschedulers, in the place of a schedule.
#pragma once

#include <string>
#include <vector>

#include "Halide.h"

namespace widen {

// Loads the plugin that lies beside libHalide, and asks it for code that runs on one thread. A
// seed other than 0 asks Adams2019 for a random sample, of which its cost model picks the likelier.
Halide::AutoschedulerParams load_autoscheduler(const std::string &name, int seed);

// Gives every buffer a size if it has none, and every scalar a value, and works around the
// autoscheduler's faults. No value changes.
void estimate_arguments(Halide::Internal::AbstractGenerator &generator);

// Schedules a pipeline for Widen's runtime, which does the threading and checks no bounds: every
// loop becomes serial, and no split reaches past the end of an input or output.
void autoschedule(const Halide::Pipeline &pipeline, const Halide::GeneratorContext &context);

// Lowers such a pipeline.
Halide::Module lower_autoscheduled(Halide::Pipeline pipeline,
                                   const std::vector<Halide::Argument> &arguments,
                                   const std::string &name, const Halide::Target &target);

}  // namespace widen
