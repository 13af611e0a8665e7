// Jobs from a CSV file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/tune/job.h"

namespace widen::tune {

// A header names the columns: extents, or keys of the spec. Others are ignored, with a warning.
// `flags` has what the lines leave out; neither its spec nor its shape need be complete.
// Throws std::invalid_argument, which names `path`, the line and the cause.
std::vector<Job> parse_shape_list(std::string_view text, const std::string &path, const Job &flags);

}  // namespace widen::tune
