#include <CLI/CLI.hpp>
#include <cstdio>

#include "apps/widen/commands.h"
#include "runtime/core/gpu_calls.h"

namespace widen::cli {

void add_targets_command(CLI::App &app) {
  CLI::App *command = app.add_subcommand("targets", "List the targets, and which can run here");
  command->footer("Example:\n  widen targets");
  command->callback([] {
    for (const TargetInfo &target : kTargets) {
      // Scripts look for the word "available", so no reason may contain it.
      widen_error needs{};
      if (gpu::can_run(target.target, &needs)) {
        std::printf("%-16s available\n", target.name);
      } else {
        std::printf("%-16s needs %s\n", target.name, needs.message);
      }
    }
  });
}

}  // namespace widen::cli
