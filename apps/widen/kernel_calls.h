// Calls to the catalogue's kernels, or to one compiled on the spot. A refused call throws.
// For one thread at a time.
#pragma once

#include <string>

#include "apps/harness/problem.h"

namespace widen::cli {

// From now on, kernels that can be tuned take their schedule for `target` from this tuning file.
void use_tuning(const std::string &path, widen_target target);

// Returns what ran: "gemm a=f16 b=f16 out=f32 on x86-avx2, from the catalogue".
std::string call(const harness::Problem &problem, const widen_context &context);

}  // namespace widen::cli
