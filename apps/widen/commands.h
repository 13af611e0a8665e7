// The commands of `widen`. Each adds itself to the application, and does its work in a callback.
#pragma once

#include <initializer_list>

#include "runtime/tables/kernel.h"

namespace CLI {
class App;
}

namespace widen::cli {

const char *version();

void add_gen_command(CLI::App &app);
void add_run_command(CLI::App &app);
void add_check_command(CLI::App &app);
void add_list_command(CLI::App &app);
void add_bench_command(CLI::App &app);
void add_explain_command(CLI::App &app);
void add_tune_command(CLI::App &app);
void add_targets_command(CLI::App &app);
// `make` provides the kernel of a spec that the catalogue lacks, or throws.
using MakeLibrary = Library (*)(const Spec &);
void add_verify_command(CLI::App &app, MakeLibrary make);

// Parses the command line, runs the command, and returns the exit status. A command fails by
// throwing: std::invalid_argument, for a wrong request or input, gives 2, and anything else gives
// 1. CLI::RuntimeError gives its own status and prints nothing.
int run_program(int argc, char **argv, std::initializer_list<void (*)(CLI::App &)> commands);

}  // namespace widen::cli
