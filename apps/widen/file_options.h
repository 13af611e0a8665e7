// The arguments that name files. As in options.h, each writes into its argument.
#pragma once

#include "apps/widen/inputs.h"
#include "apps/widen/options.h"

namespace widen::cli {

// An empty value, as from an unset shell variable, must not pass for an omitted one.
Setter nonempty_setter(const std::string &name, std::string &value);

// `name` is a flag, or the name of a positional argument, which is then required.
void add_file_option(CLI::App &command, const std::string &name, std::string &address,
                     const std::string &help);

// The file and its type flag.
void add_input(CLI::App &command, const std::string &name, Input &input, const std::string &help);

// What every command that reads files says about them, followed by its examples.
std::string files_footer(const std::string &examples);

}  // namespace widen::cli
