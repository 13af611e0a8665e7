#pragma once

#include <string>

#include "apps/files/array.h"

namespace widen::files {

// What converting to `type` does beyond rounding, as in "3 of 12 values saturated to the range
// of i8". Empty if every value is in range. For a block type, the last axis must be whole groups.
std::string range_loss(const Array &array, widen_type type);

}  // namespace widen::files
