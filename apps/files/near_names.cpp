#include "apps/files/near_names.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <tuple>

#include "apps/files/stored_tensor.h"

namespace widen::files {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  constexpr size_t kCompared = 200;  // the cost is quadratic
  from = from.substr(0, kCompared);
  to = to.substr(0, kCompared);
  size_t row[kCompared + 1];
  std::iota(row, row + to.size() + 1, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row[to.size()];
}

}  // namespace

size_t find_tensor(const std::optional<std::string> &name,
                   const std::vector<std::string_view> &names, const char *form,
                   const std::function<std::string(size_t)> &details) {
  if (names.empty()) throw std::invalid_argument("it holds no tensor");
  if (!name && names.size() == 1) return 0;
  const auto found = name ? std::find(names.begin(), names.end(), *name) : names.end();
  if (found != names.end()) return found - names.begin();

  constexpr size_t kListed = 5;
  const std::string typed = name.value_or("");
  // A name that holds the typed text comes first: people leave out prefixes.
  std::vector<std::tuple<bool, size_t, size_t>> ranked(names.size());
  for (size_t at = 0; at < names.size(); ++at)
    ranked[at] = {names[at].find(typed) == std::string::npos, edit_distance(typed, names[at]), at};
  const auto last = ranked.begin() + std::min(names.size(), kListed);
  std::partial_sort(ranked.begin(), last, ranked.end());

  std::string message = name ? "it has no tensor " + printable(*name) + "; the nearest names are:"
                             : "it holds " + std::to_string(names.size()) +
                                   " tensors; name one, as in " + form + ":TENSOR, such as:";
  for (auto near = ranked.begin(); near != last; ++near) {
    const size_t at = std::get<2>(*near);
    message += "\n  " + printable(names[at]) + (details ? " " + details(at) : "");
  }
  throw std::invalid_argument(message);
}

}  // namespace widen::files
