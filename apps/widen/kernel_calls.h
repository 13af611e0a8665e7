// Calls to the catalogue's kernels, or to one compiled on the spot. A refused call throws.
// For one thread at a time.
#pragma once

#include <string>

#include "runtime/include/widen_types.h"

namespace widen::cli {

// From now on, GEMMs and reductions take their schedule for `target` from this tuning file.
void use_tuning(const std::string &path, widen_target target);

// Each returns what ran: "gemm a=f16 b=f16 out=f32 on x86-avx2, from the catalogue".
std::string call(const widen_gemm_args &args);
std::string call(const widen_reduce_args &args);
std::string call(const widen_cast_args &args);

}  // namespace widen::cli
