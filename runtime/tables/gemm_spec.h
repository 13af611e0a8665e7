// What a GEMM's spec means: its types, and the path of its epilogue.
#pragma once

#include "runtime/tables/spec.h"

namespace widen {

// The GEMM's part of complete().
widen_status complete_gemm(Spec &spec, widen_error *error);

}  // namespace widen
