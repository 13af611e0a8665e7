// Halide's autoschedulers, in the place of a schedule.
#pragma once

#include <string>

#include "Halide.h"

namespace widen {

// Loads the plugin that lies beside libHalide, and asks it for code that runs on one thread.
Halide::AutoschedulerParams load_autoscheduler(const std::string &name);

// Makes an autoscheduled pipeline fit Widen's runtime, which does the threading and checks no
// bounds: every loop becomes serial, and no split reaches past the end of its range.
void make_serial_and_guarded(const Halide::Pipeline &pipeline);

}  // namespace widen
