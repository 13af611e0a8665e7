// The schedule of a rounding by groups.
#pragma once

#include "generators/formats/groups.h"

namespace widen {

// Works out one group at `level`, in registers.
void schedule_groups(Groups &groups, const Halide::LoopLevel &level);

}  // namespace widen
