// The values of `widen tune`'s flags. A bad one throws std::invalid_argument, which names the
// cause.
#pragma once

#include <string>

#include "apps/tune/search.h"

namespace widen::cli {

// 20s, 5m or 1h, in seconds.
double parse_budget(const std::string &text);

// I/N
tune::Shard parse_shard(const std::string &text);

// Jobs from the text of a CSV file, whose header names extents or keys of the spec. `flags` has
// what the lines leave out; neither its spec nor its shape need be complete.
std::vector<tune::Job> parse_shape_list(std::string_view text, const std::string &path,
                                        const tune::Job &flags);

}  // namespace widen::cli
