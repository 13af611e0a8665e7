// Halide's autoschedulers, in the place of a schedule.
#pragma once

#include <string>
#include <vector>

#include "Halide.h"

namespace widen {

// Loads the plugin that lies beside libHalide, and asks it for code that runs on one thread.
Halide::AutoschedulerParams load_autoscheduler(const std::string &name);

// Works around the faults of the autoscheduler that is about to see the pipeline. No value changes.
void prepare_for_autoscheduler(const Halide::Pipeline &pipeline, const std::string &name);

// Lowers an autoscheduled pipeline for Widen's runtime, which does the threading and checks no
// bounds: every loop becomes serial, and no split reaches past the end of its range.
Halide::Module lower_autoscheduled(Halide::Pipeline pipeline,
                                   const std::vector<Halide::Argument> &arguments,
                                   const std::string &name, const Halide::Target &target);

}  // namespace widen
