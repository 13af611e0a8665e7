// What `widen explain` says of a kernel's arithmetic.
#pragma once

#include <string>

#include "runtime/tables/spec.h"

namespace widen::cli {

// Labelled lines: the accumulator and why, the order of operations, and the error or the limit.
std::string explain_arithmetic(const Spec &spec);

}  // namespace widen::cli
