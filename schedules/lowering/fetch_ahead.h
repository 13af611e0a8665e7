// Software pipelining, which Halide 21 lacks on a GPU.
#pragma once

#include <string>

#include "Halide.h"

namespace widen::gpu {

// `load` names a pure call that gives a u32. Where a Func that is computed in a loop makes such
// calls outside any loop of its own, they move one turn of that loop earlier, into registers. So
// they are in flight while the turn before does its work.
Halide::Internal::Stmt fetch_ahead(const Halide::Internal::Stmt &kernel, const std::string &load);

}  // namespace widen::gpu
