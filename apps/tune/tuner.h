// A tuning run: shares a budget among jobs, tries candidates, and saves after each.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/search.h"

namespace widen::tune {

struct Run {
  std::vector<Job> jobs;
  std::string path;   // of the tuning file
  double budget = 0;  // in seconds
  std::vector<std::string> autoschedulers;
  Candidate start;
  Shard shard;
};

// Writes progress to standard error, and the results to standard output. Returns 0, or the signal
// that stopped it. Throws std::invalid_argument, before it writes the file, for a wrong request.
int tune(const Run &run);

}  // namespace widen::tune
