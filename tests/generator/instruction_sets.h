// Runs a CPU instruction set natively, or modelled on x86-avx2 if the host lacks it.
#pragma once

#include "generators/compiler/jit.h"
#include "runtime/tables/targets.h"
#include "tests/support/support.h"

namespace widen::test {

inline widen_target runs_on(widen_target target) {
  return is_available(target) ? target : WIDEN_TARGET_X86_AVX2;
}

inline Library library_for(const Spec &spec, widen_target target) {
  return is_available(target) ? jit_library(spec) : jit_library_modelling(spec, target);
}

inline void expect_verified(const Library &library, widen_target target, uint64_t seed) {
  if (!is_available(target)) GTEST_SKIP() << "needs " << target_info(target).needs;
  Options options;
  options.targets = {target};
  options.seed = seed;
  options.cases = 3 * kLargeEvery;
  report_crashes();
  const Verdict verdict = verify_kernel(*library.kernels, options).front();
  EXPECT_EQ(verdict.outcome, Verdict::kPassed) << verdict.detail;
}

}  // namespace widen::test
