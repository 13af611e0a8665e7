// A short way through for the smallest products, whose full checks would take longer than they do.
#pragma once

#include "runtime/kernel.h"

namespace widen {

// Runs the call if the kernel has a small fixed shape and no epilogue, and the call is plainly
// sound: three row-major matrices that lie apart. Otherwise it does nothing and returns false.
bool run_small_gemm(const Library &library, const widen_gemm_args *args);

}  // namespace widen
