// The arguments that `run` and `check` share. As in options.h, each writes into its argument.
#pragma once

#include "apps/widen/commands.h"
#include "apps/widen/gemm_request.h"
#include "apps/widen/reduce_request.h"

namespace widen::cli {

// `name` is a flag, or the name of a positional argument, which is then required.
void add_file_option(CLI::App &command, const std::string &name, std::string &address,
                     const std::string &help);

// The file and its type flag.
void add_input(CLI::App &command, const std::string &name, Input &input, const std::string &help);

void add_request_options(CLI::App &command, GemmRequest &request);
void add_request_options(CLI::App &command, ReduceRequest &request);

// What every command that reads files says about them, followed by its examples.
std::string files_footer(const std::string &examples);

}  // namespace widen::cli
