#include "apps/widen/options.h"

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

namespace widen::cli {

std::optional<double> read_number(const std::string &text) {
  char *end = nullptr;
  errno = 0;
  const double value = std::strtod(text.c_str(), &end);
  const bool overflowed = errno == ERANGE && std::isinf(value);
  if (text.empty() || *end != '\0' || overflowed) return std::nullopt;
  return value;
}

double parse_number(const std::string &flag, const std::string &text) {
  if (const std::optional<double> value = read_number(text)) return *value;
  throw std::invalid_argument(flag + " is '" + text +
                              "'; it must be a number that f64 holds, such as 0.5 or 1e-3");
}

int64_t parse_integer(const std::string &flag, const std::string &text, int64_t lowest,
                      int64_t highest) {
  char *end = nullptr;
  errno = 0;
  const int64_t value = std::strtoll(text.c_str(), &end, 10);
  if (!text.empty() && *end == '\0' && errno == 0 && value >= lowest && value <= highest) {
    return value;
  }
  throw std::invalid_argument(flag + " is '" + text + "'; it must be a whole number from " +
                              std::to_string(lowest) + " to " + std::to_string(highest));
}

}  // namespace widen::cli
