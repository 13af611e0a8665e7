// Halide's autoschedulers, in the place of a schedule.
#pragma once

#include <string>
#include <vector>

#include "Halide.h"

namespace widen {

// Loads the plugin that lies beside libHalide, and asks it for code that runs on one thread.
Halide::AutoschedulerParams load_autoscheduler(const std::string &name);

// Gives every buffer a size if it has none, and every scalar a value, and works around the
// autoscheduler's faults. No value changes.
void estimate_arguments(Halide::Internal::AbstractGenerator &generator);

// Lowers an autoscheduled pipeline for Widen's runtime, which does the threading and checks no
// bounds: every loop becomes serial, and no split reaches past the end of its range.
Halide::Module lower_autoscheduled(Halide::Pipeline pipeline,
                                   const std::vector<Halide::Argument> &arguments,
                                   const std::string &name, const Halide::Target &target);

}  // namespace widen
