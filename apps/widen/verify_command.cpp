#include "apps/widen/commands.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>
#include <memory>

#include "apps/harness/verifier.h"
#include "apps/widen/options.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/thread_pool.h"

namespace widen::cli {
namespace {

struct VerifyRequest {
  SpecWords spec_words;
  harness::Options options;
};

// The catalogue's own code if it has this very spec, so that a failure there repeats.
const Kernel *kernel_of(const Spec &spec, const std::vector<widen_target> &targets,
                        MakeLibrary make) {
  for (int index = 0; index < kCatalogue.count; ++index) {
    const Kernel &kernel = kCatalogue.kernels[index];
    const auto is_lacking = [&](widen_target target) {
      return (is_gpu(target) || is_available(target)) && !kernel.has_code_for(target);
    };
    if (strcmp(spec_text(kernel.spec).c_str(), spec_text(spec).c_str()) == 0 &&
        std::none_of(targets.begin(), targets.end(), is_lacking)) {
      return &kernel;
    }
  }
  return make(spec).kernels;
}

std::vector<const Kernel *> kernels_of(const VerifyRequest &request, MakeLibrary make) {
  const std::vector<widen_target> &targets = request.options.targets;
  const SpecWords &typed = request.spec_words;
  const auto names_kind = [&](const char *kind) {
    return typed.flags.empty() && typed.words == std::vector<std::string>{kind};
  };
  if (!typed.empty() && std::none_of(kKindNames, kKindNames + kKindCount, names_kind)) {
    return {kernel_of(typed.spec(), targets, make)};
  }
  std::vector<const Kernel *> kernels;
  for (int index = 0; index < kCatalogue.count; ++index) {
    const Spec &spec = kCatalogue.kernels[index].spec;
    if (typed.empty() || names_kind(kKindNames[spec.kind])) {
      kernels.push_back(kernel_of(spec, targets, make));
    }
  }
  return kernels;
}

}  // namespace

void add_verify_command(CLI::App &app, MakeLibrary make) {
  const auto request = std::make_shared<VerifyRequest>();
  harness::Options &options = request->options;
  options.program = app.get_name() + " verify";
  CLI::App *command =
      app.add_subcommand("verify", "Compare kernels with the reference on seeded problems");
  command->footer(
      "With no SPEC it takes the whole catalogue, and with a kind alone, all of that kind.\n"
      "A target that this machine lacks is skipped. The status is 0 if something passed and\n"
      "nothing failed. Each failure comes with the command that repeats it.\n\n"
      "Examples:\n  " +
      options.program + "\n  " + options.program + " reduce\n  " + options.program +
      " cast in=f32 out=f16 --target host --threads 1,4");
  add_spec_words(*command, request->spec_words);
  add_text(*command, "--target", "LIST",
           "Targets, separated by commas (default: every instruction set)",
           [&options](const std::string &list) { options.targets = parse_targets(list); });
  add_text(*command, "--threads", "LIST",
           "Thread counts (default: " + CLI::detail::join(options.threads) + ")",
           [&options](const std::string &list) {
             options.threads.clear();
             for (const std::string &count : CLI::detail::split(list, ',')) {
               options.threads.push_back(parse_integer("--threads", count, 1, kMaxThreads));
             }
           });
  add_integer(*command, "--cases", with_default("Problems for each kernel", options.cases),
              options.cases, 1, INT32_MAX);
  add_integer(*command, "--seed", with_default("Seed of the first problem", options.seed),
              options.seed, 0, INT64_MAX);
  command->callback([request, make] {
    harness::report_crashes();
    if (!harness::verify_and_print(kernels_of(*request, make), request->options)) {
      throw CLI::RuntimeError(1);
    }
  });
}

}  // namespace widen::cli
