#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

namespace widen::cli {
namespace {

#define WIDEN_ROW(kind, name) name##_front_end,
constexpr const FrontEnd &(*kFrontEnds[])() = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW

}  // namespace

const FrontEnd &front_end(Kind kind) {
  return kFrontEnds[kind]();
}

std::string add_operations(CLI::App &parent, Usage FrontEnd::*usage,
                           void (*fill)(CLI::App &command, Kind kind, const char *examples)) {
  parent.require_subcommand(1);
  std::string examples;
  for (int32_t number = 0; number < kKindCount; ++number) {
    const auto kind = static_cast<Kind>(number);
    const Usage &its = front_end(kind).*usage;
    if (its.description == nullptr) continue;
    fill(*parent.add_subcommand(kKindNames[kind], its.description), kind, its.examples);
    examples += its.examples;
  }
  return examples;
}

}  // namespace widen::cli
