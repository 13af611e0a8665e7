// The choices that a tuning run may make in place of the schedule and the planner.
#pragma once

#include <cstdint>

namespace widen {

// Zero leaves a choice to the default. The planner ignores one that does not suit a call.
struct Tuning {
  // These change the pipelines.
  int32_t tile_rows = 0, tile_vectors = 0;
  // These change only the plan of a call.
  int32_t variant = 0;            // 1 + its number
  int32_t rows = 0, columns = 0;  // the most in a GEMM's macro-tile
  int32_t lines = 0;              // the most in a reduction's tile
  int32_t elements = 0;           // the most that a reduction's pipeline takes in one call
  int32_t threads = 0;
};

// A GEMM's m, n, k and batch; a reduction's outer, length and inner.
inline constexpr int kShapeRank = 4;
struct CallShape {
  int64_t extents[kShapeRank];
};

struct Kernel;

// Takes another kernel's place for the calls of one shape, on one target.
struct TunedKernel {
  const Kernel *kernel;  // with code for one target
  CallShape shape;       // an extent of 0 matches any
  int32_t threads;       // that it was tuned with; tuning.threads holds for just this many
  Tuning tuning;
};

}  // namespace widen
