#pragma once

#include <string>
#include <vector>

namespace widen::files {

// The few of `names` that a user who typed `typed` most likely meant, best first.
std::vector<std::string> near_names(const std::string &typed, std::vector<std::string> names);

}  // namespace widen::files
