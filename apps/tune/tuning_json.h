// The JSON form of a list of entries. docs/tuning.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/tune/record.h"

namespace widen::tune {

// Throws std::invalid_argument, which names `path`, the entry and the cause.
std::vector<Entry> parse_entries(std::string_view text, const std::string &path);

std::string entries_text(const std::vector<Entry> &entries);

}  // namespace widen::tune
