#pragma once

#include <string>

#include "runtime/tables/targets.h"

namespace widen::tune {

// The model of the target's default device. Throws std::invalid_argument if that cannot be used.
// A driver does not survive a fork, and workers are forked, so a child process asks it.
std::string gpu_name(widen_target target);

}  // namespace widen::tune
