// Numbers on the command line. A bad one throws std::invalid_argument, which names the flag.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace widen::cli {

// Decimal or hexadecimal, inf or nan. Empty if `text` is anything else.
std::optional<double> read_number(const std::string &text);

double parse_number(const std::string &flag, const std::string &text);
int64_t parse_integer(const std::string &flag, const std::string &text, int64_t lowest,
                      int64_t highest);

}  // namespace widen::cli
