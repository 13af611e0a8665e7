// The options that several commands share. Each writes into its argument while the command line is
// parsed, so that must outlive the parse: keep it in a shared_ptr that the callback holds.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cstdint>
#include <optional>
#include "apps/widen/commands.h"
#include "runtime/tables/spec.h"

namespace CLI {
class Option;
}

namespace widen::cli {

// Decimal or hexadecimal, inf or nan. For anything else, the first is empty, and the others throw
// std::invalid_argument, which names the flag.
std::optional<double> read_number(const std::string &text);
double parse_number(const std::string &flag, const std::string &text);
int64_t parse_integer(const std::string &flag, const std::string &text, int64_t lowest,
                      int64_t highest);

using Setter = std::function<void(const std::string &)>;

// `value_name` stands for the value in the help.
CLI::Option *add_text(CLI::App &command, const std::string &flag, const std::string &value_name,
                      const std::string &help, const Setter &set);
CLI::Option *add_text(CLI::App &command, const std::string &flag, const std::string &value_name,
                      const std::string &help, std::string &value);

template <typename Integer>
void add_integer(CLI::App &command, const std::string &flag, const std::string &help,
                 Integer &value, int64_t lowest, int64_t highest) {
  add_text(command, flag, "N", help, [=, &value](const std::string &text) {
    value = static_cast<Integer>(parse_integer(flag, text, lowest, highest));
  });
}

void add_number(CLI::App &command, const std::string &flag, std::optional<double> &value,
                const std::string &help);

// The help of an option, and the value that it starts with.
std::string with_default(const std::string &help, int64_t value);

// A flag for each key of spec.kind, or for those named in `only`. The spec is not completed.
void add_spec_flags(CLI::App &command, Spec &spec, const std::vector<std::string> &only = {});

// --activation, for a call that takes those up to `last`.
void add_activation_option(CLI::App &command, Spec &spec, widen_activation last);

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

// The name of the instruction set that calls take.
const char *target_name(const widen_context &context);

}  // namespace widen::cli
