// The operating systems that a library can be generated for.
#pragma once

#include <string>
#include <vector>

#include "runtime/tables/targets.h"

namespace widen {

struct TargetSystem {
  const char *name;
  const char *usual_family;
  // Halide's name for it on each family, or NULL if it has no such CPUs.
  const char *on_x86, *on_arm;
  TargetSet gpus;
  const char *runtime_files;  // those of runtime/system, as a regex
  const char *condition;      // for the preprocessor, of a compiler that builds for it
  const char *symbol_prefix;  // of a C function
  const char *libraries;      // that its runtime needs

  const char *halide_name(const std::string &family) const {
    return family == "arm" ? on_arm : on_x86;
  }
};

// Linux comes first.
extern const std::vector<TargetSystem> kSystems;

// Both throw std::invalid_argument.
const TargetSystem &parse_system(const std::string &name);
void require_targets(const TargetSystem &system, const std::vector<widen_target> &targets);

// Where a pipeline will be linked.
struct Destination {
  std::string family = kHostFamily;
  const TargetSystem *system = kSystems.data();
  // Ends each pipeline's name, where no tool of ours hides those from other libraries.
  std::string suffix = {};

  bool is_linux() const { return system == kSystems.data(); }
};

}  // namespace widen
