#include "apps/files/near_names.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <tuple>

namespace widen::files {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  constexpr size_t kCompared = 200;  // the cost is quadratic
  from = from.substr(0, kCompared);
  to = to.substr(0, kCompared);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> near_names(const std::string &typed, std::vector<std::string> names) {
  constexpr size_t kListed = 5;
  // A name that holds the typed text comes first: people leave out prefixes.
  std::vector<std::tuple<bool, size_t, std::string>> ranked;
  ranked.reserve(names.size());
  for (const std::string &name : names) {
    ranked.emplace_back(name.find(typed) == std::string::npos, edit_distance(typed, name), name);
  }
  std::sort(ranked.begin(), ranked.end());
  names.resize(std::min(names.size(), kListed));
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::get<std::string>(ranked[i]);
  return names;
}

}  // namespace widen::files
