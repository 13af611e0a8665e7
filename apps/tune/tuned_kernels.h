// From --tuning and --autoscheduler to the kernels that they ask for. A wrong request throws
// std::invalid_argument, and warnings go to standard error.
#pragma once

#include <string>
#include <vector>

#include "apps/tune/job.h"

namespace widen::tune {

// The winners in a tuning file that belong in a library of `specs` for `targets`.
std::vector<TunedSpec> tuned_for_library(const std::string &path, const std::vector<Spec> &specs,
                                         const std::vector<widen_target> &targets);

// Those that may serve a call.
std::vector<TunedSpec> tuned_for_call(const std::string &path, const Spec &call,
                                      widen_target target);

// An autoscheduled kernel for each GEMM or reduction and each target, for calls of any shape.
std::vector<TunedSpec> autoscheduled(const std::string &name, const std::vector<Spec> &specs,
                                     const std::vector<widen_target> &targets);

}  // namespace widen::tune
