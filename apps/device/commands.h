// The commands that only widen-device has.
#pragma once

#include <cstdio>

#include "apps/harness/workload.h"
#include "apps/widen/commands.h"

namespace widen::cli {

void add_time_command(CLI::App &app);
void add_report_command(CLI::App &app);

// A share is 0 where there is nothing to set it beside.
struct Speed {
  double rate, of_bandwidth, of_cublas;
};

// Times a workload, and prints its line. A rate in bytes is set beside `peak_bandwidth`, unless 0.
Speed print_speed(const Spec &kernel, const harness::Workload &workload, const Library &library,
                  const widen_context &context, double peak_bandwidth = 0, FILE *lines = stdout);

}  // namespace widen::cli
