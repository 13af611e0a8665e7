#include "apps/widen/tune_options.h"

#include "apps/widen/options.h"

namespace widen::cli {

double parse_budget(const std::string &text) {
  const size_t end = text.find_last_not_of("msh") + 1;
  const std::map<std::string, double> units = {
      {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  const auto unit = units.find(text.substr(end));
  const double count = read_number(text.substr(0, end)).value_or(0);
  constexpr double kWeek = 7 * 24 * 3600;
  if (unit != units.end() && count > 0 && count * unit->second <= kWeek)
    return count * unit->second;
  throw std::invalid_argument("--budget is '" + text +
                              "'; it must be a time above 0 and up to 168h, such as 20s, 5m or 1h");
}

tune::Shard parse_shard(const std::string &text) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos) {
    throw std::invalid_argument("--shard is '" + text + "'; write I/N, as in 2/8");
  }
  const int64_t count = parse_integer("N in --shard I/N", text.substr(slash + 1), 1, 1'000'000);
  const int64_t index = parse_integer("I in --shard I/N", text.substr(0, slash), 0, count);
  return {(index + count - 1) % count, count};
}

}  // namespace widen::cli
