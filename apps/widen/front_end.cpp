#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

namespace widen::cli {
namespace {

#define WIDEN_ROW(kind, name) {kind, name##_front_end},
constexpr std::pair<Kind, const FrontEnd &(*)()> kFrontEnds[] = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
static_assert(std::size(kFrontEnds) == kKindCount, "each Kind needs a row in operations.h");

}  // namespace

const FrontEnd &front_end(Kind kind) {
  const auto is_its = [kind](const auto &row) { return row.first == kind; };
  return std::find_if(std::begin(kFrontEnds), std::end(kFrontEnds), is_its)->second();
}

std::string add_operations(CLI::App &parent, Usage FrontEnd::*usage,
                           void (*fill)(CLI::App &command, Kind kind, const char *examples)) {
  parent.require_subcommand(1);
  std::string examples;
  for (const auto &[kind, get] : kFrontEnds) {
    const Usage &its = get().*usage;
    if (its.description == nullptr) continue;
    fill(*parent.add_subcommand(kKindNames[kind], its.description), kind, its.examples);
    examples += its.examples;
  }
  return examples;
}

}  // namespace widen::cli
