// The options that several commands share. Each writes into its argument while the command line is
// parsed, so that must outlive the parse: keep it in a shared_ptr that the callback holds.
#pragma once

#include <string>
#include <vector>

#include "apps/widen/commands.h"
#include "runtime/tables/spec.h"

namespace CLI {
class Option;
}

namespace widen::cli {

// A flag for each key of spec.kind, or for those named in `only`. The spec is not completed.
void add_spec_flags(CLI::App &command, Spec &spec, const std::vector<std::string> &only = {});

// A spec as it was typed: in its text form, as its kind and flags, or as both.
struct SpecWords {
  std::vector<std::string> words, flags;

  bool empty() const { return words.empty() && flags.empty(); }
  // Completed.
  Spec spec() const;
};
void add_spec_words(CLI::App &command, SpecWords &spec);

// --target, for one target that this machine can run, and --threads. Sets struct_size too.
// A command that will fork must not open a GPU to see whether it can run.
void add_context_options(CLI::App &command, widen_context &context, bool opens_gpu = true);

// --tuning, which names a file.
CLI::Option *add_tuning_option(CLI::App &command, std::string &path);

// --threads alone.
void add_threads_option(CLI::App &command, int32_t &threads);

}  // namespace widen::cli
