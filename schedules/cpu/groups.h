// The schedule of a rounding by groups.
#pragma once

#include "generators/formats/groups.h"

namespace widen {

// Works out up to `count` groups of a row at `level`.
void schedule_groups(Groups &groups, const Halide::LoopLevel &level, int count = 1);

}  // namespace widen
