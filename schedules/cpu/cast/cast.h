#pragma once

#include "Halide.h"
#include "runtime/tables/spec.h"
#include "schedules/cpu/machine.h"

namespace widen {

// for row, on threads if asked
//   for each vector of columns, the last one masked
void schedule_cast(Halide::Func out, const Spec &spec, const Machine &machine, bool threaded);

}  // namespace widen
