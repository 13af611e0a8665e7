// Text from files, which may hold anything.
#pragma once

#include <string>
#include <string_view>

namespace widen::files {

bool is_utf8(std::string_view text);

// With a ? for each byte that is not UTF-8, and each character that a terminal would obey.
std::string terminal_safe(std::string_view text);

// The same, shortened and in quotes.
std::string printable(std::string_view text);

}  // namespace widen::files
