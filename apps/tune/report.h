// Trials and their results, in words.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/record.h"

namespace widen::tune {

std::string time_text(double seconds);
std::string describe(const Trial &trial);
// The winner, and the best that each of these autoschedulers did.
std::string describe(const Entry &entry, const std::vector<std::string> &autoschedulers);

}  // namespace widen::tune
