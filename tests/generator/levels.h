// Runs a CPU level natively, or modelled on x86-avx2 if the host lacks it.
#pragma once

#include "generators/compiler/jit.h"
#include "runtime/tables/targets.h"

namespace widen::test {

inline widen_target runs_on(widen_target level) {
  return is_available(level) ? level : WIDEN_TARGET_X86_AVX2;
}

inline Library library_for(const Spec &spec, widen_target level) {
  return is_available(level) ? jit_library(spec) : jit_library_modelling(spec, level);
}

}  // namespace widen::test
