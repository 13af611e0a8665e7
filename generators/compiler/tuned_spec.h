// A kernel whose schedule is not the default, and the calls that it serves.
#pragma once

#include <cstddef>

#include "runtime/tables/spec.h"
#include "runtime/tables/tuning.h"

namespace widen {

// Those of Halide's autoschedulers that schedule for CPUs.
inline constexpr const char *kAutoschedulers[] = {"Adams2019", "Li2018", "Mullapudi2016"};

// All that decides a kernel's loops. The runtime sees only the Tuning.
struct Schedule : Tuning {
  int32_t autoscheduler = 0;  // 1 + its place in kAutoschedulers; it makes the plain variants
  int32_t seed = 0;           // of one of Adams2019's random samples
};

// What a TunedKernel is made from.
struct TunedSpec {
  Spec spec;  // with the extents and layouts that it was tuned for
  widen_target target;
  ShapeRange shapes;
  int32_t threads;
  Schedule tuning;
  size_t replaces = 0;  // the place of the default kernel in its library
};

}  // namespace widen
