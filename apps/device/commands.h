// The commands that only widen-device has.
#pragma once

#include "apps/harness/workload.h"
#include "apps/widen/commands.h"

namespace widen::cli {

void add_time_command(CLI::App &app);
void add_report_command(CLI::App &app);

// Times a workload, and prints its line. A rate in bytes is set beside `peak_bandwidth`, unless 0.
void print_speed(const Spec &kernel, const harness::Workload &workload, const Library &library,
                 const widen_context &context, double peak_bandwidth = 0);

}  // namespace widen::cli
