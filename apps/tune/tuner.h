// What the command line asks of the tuner: to find schedules, and to use those that it has found.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/search.h"

namespace widen::tune {

// In place of Ctrl-C and its like.
struct Interrupted {
  int signal;
};

// Shares a budget among jobs, tries candidates, and saves after each.
struct Run {
  std::vector<Job> jobs;
  std::string path;   // of the tuning file
  double budget = 0;  // in seconds
  std::vector<std::string> autoschedulers;
  Candidate start;  // each job takes the parameters that it has
  Shard shard;
};

// Writes progress to standard error, and returns the entries of its jobs. Throws Interrupted once
// it has saved, and std::invalid_argument, before it writes the file, for a wrong request.
std::vector<Entry> tune(const Run &run);

// From --tuning and --autoscheduler to the kernels that they ask for. A wrong request throws
// std::invalid_argument, and warnings go to standard error.

struct TuningSource {
  std::string path;
  bool is_shared = false;  // among libraries, so it need have no entry for one's specs
};

// The winners in a tuning file that belong in a library of `specs` for `targets`.
std::vector<TunedSpec> tuned_for_library(const TuningSource &source, const std::vector<Spec> &specs,
                                         const std::vector<widen_target> &targets);

// Those that may serve a call.
std::vector<TunedSpec> tuned_for_call(const std::string &path, const Spec &call,
                                      widen_target target);

// An autoscheduled kernel for each GEMM or reduction and each target, for calls of any shape.
std::vector<TunedSpec> autoscheduled(const std::string &name, const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets);

}  // namespace widen::tune
