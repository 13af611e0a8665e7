// The reference's reductions: plain scalar code that defines the right answer.
#pragma once

#include <cstdint>

#include "runtime/core/reduce_call.h"

namespace widen::reference {

// Writes the results of the index-th line.
void reduce_line(const ReduceCall &call, int64_t index);

}  // namespace widen::reference
