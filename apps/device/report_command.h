#pragma once

#include "apps/widen/commands.h"

namespace widen::cli {

void add_report_command(CLI::App &app);

}  // namespace widen::cli
