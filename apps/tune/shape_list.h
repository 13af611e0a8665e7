// Jobs from a CSV file.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/job.h"

namespace widen::tune {

// The first line names the columns: extents, or keys of the spec. Others are ignored, with a
// warning. `flags` has what the lines leave out; neither its spec nor its shape need be complete.
std::vector<Job> read_shape_list(const std::string &path, const Job &flags);

}  // namespace widen::tune
