// Numbers and tensors, for people to read.
#pragma once

#include <string>

#include "apps/files/array.h"

namespace widen::files {

// The shortest text that reads back as the same value: as an f32, for a float type that f32 holds.
std::string number_text(long double value, widen_type type);

// The type and shape, then the values as NumPy prints them: of a large tensor, only the corners.
std::string array_text(const Array &array);

// What converting to `type` does beyond rounding, as in "3 of 12 values saturated to the range
// of i8". Empty if every value is in range.
std::string range_loss(const Array &array, widen_type type);

}  // namespace widen::files
