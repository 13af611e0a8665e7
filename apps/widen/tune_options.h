// The values of `widen tune`'s flags. A bad one throws std::invalid_argument, which names the flag.
#pragma once

#include <string>

#include "apps/tune/search.h"

namespace widen::cli {

// 20s, 5m or 1h, in seconds.
double parse_budget(const std::string &text);

// I/N
tune::Shard parse_shard(const std::string &text);

}  // namespace widen::cli
