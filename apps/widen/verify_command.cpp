#include "apps/widen/verify_command.h"

#include <CLI/CLI.hpp>
#include <cstring>
#include <memory>

#include "apps/verify/verifier.h"
#include "apps/widen/numbers.h"
#include "apps/widen/options.h"
#include "generators/spec_parser.h"
#include "runtime/thread_pool.h"

namespace widen::cli {
namespace {

struct VerifyRequest {
  SpecWords spec_words;
  verify::Options options;
};

// The catalogue's own code if it has this very spec, so that a failure there repeats.
Library library_of(const SpecWords &spec_words, MakeLibrary make) {
  if (spec_words.empty()) return kCatalogue;
  const Spec spec = spec_words.spec();
  for (int index = 0; index < kCatalogue.count; ++index) {
    const Kernel &kernel = kCatalogue.kernels[index];
    if (strcmp(spec_text(kernel.spec).c_str(), spec_text(spec).c_str()) == 0) return {&kernel, 1};
  }
  return make(spec);
}

}  // namespace

void add_verify_command(CLI::App &app, MakeLibrary make) {
  const auto request = std::make_shared<VerifyRequest>();
  verify::Options &options = request->options;
  options.program = app.get_name() + " verify";
  CLI::App *command =
      app.add_subcommand("verify", "Compare kernels with the reference on seeded problems");
  command->footer(
      "With no SPEC it takes the whole catalogue.\n"
      "A target that this machine lacks is skipped. The status is 0 if something passed and\n"
      "nothing failed. Each failure comes with the command that repeats it.\n\n"
      "Examples:\n  " +
      options.program + "\n  " + options.program +
      " cast in=f32 out=f16 --target host --threads 1,4");
  add_spec_words(*command, request->spec_words);
  const auto add = [command](const char *flag, const char *type, const std::string &help,
                             const std::function<void(const std::string &)> &set) {
    command->add_option_function<std::string>(flag, set, help)->type_name(type);
  };
  add("--target", "LIST", "Targets, separated by commas (default: every level)",
      [&options](const std::string &list) { options.targets = parse_targets(list); });
  add("--threads", "LIST", "Thread counts (default: " + CLI::detail::join(options.threads) + ")",
      [&options](const std::string &list) {
        options.threads.clear();
        for (const std::string &count : CLI::detail::split(list, ',')) {
          options.threads.push_back(parse_integer("--threads", count, 1, kMaxThreads));
        }
      });
  add("--cases", "N", "Problems for each kernel (default: " + std::to_string(options.cases) + ")",
      [&options](const std::string &text) {
        options.cases = parse_integer("--cases", text, 1, INT32_MAX);
      });
  add("--seed", "N", "Seed of the first problem (default: " + std::to_string(options.seed) + ")",
      [&options](const std::string &text) {
        options.seed = parse_integer("--seed", text, 0, INT64_MAX);
      });
  command->callback([request, make] {
    verify::report_crashes();
    if (!verify::verify_and_print(library_of(request->spec_words, make), request->options)) {
      throw CLI::RuntimeError(1);
    }
  });
}

}  // namespace widen::cli
