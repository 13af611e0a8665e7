// `verify`, which `widen` shares with the program that runs on devices.
#pragma once

#include "apps/widen/commands.h"
#include "runtime/tables/kernel.h"

namespace widen::cli {

// Provides the kernel of a spec that the catalogue lacks, or throws.
using MakeLibrary = Library (*)(const Spec &);

void add_verify_command(CLI::App &app, MakeLibrary make);

}  // namespace widen::cli
