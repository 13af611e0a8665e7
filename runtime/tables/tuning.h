// The choices that a tuning run may make in place of the schedule and the planner.
#pragma once

#include <cstdint>

namespace widen {

// Zero leaves a choice to the default. The planner ignores one that does not suit a call.
struct Tuning {
  // These change the pipelines.
  int32_t tile_rows = 0, tile_vectors = 0;
  int32_t prefetch = 0;  // bytes ahead in packed weights
  // These change only the plan of a call.
  int32_t variant = 0;            // 1 + its number
  int32_t rows = 0, columns = 0;  // the most in a GEMM's macro-tile, or an attention's band
  int32_t lines = 0;              // the most in a reduction's tile
  int32_t elements = 0;           // the most that a reduction's pipeline takes in one call
  int32_t threads = 0;
};

inline constexpr int32_t kLongestPrefetch = 1 << 20;

// A GEMM's m, n, k and batch; a reduction's outer, length and inner; an attention's queries, keys,
// heads, KV heads and depth.
inline constexpr int kShapeRank = 5;
struct CallShape {
  int64_t extents[kShapeRank];
};

// The shapes around the one that was timed. That is all zeros if there is none.
struct ShapeRange {
  CallShape usual, least, most;

  bool holds(const CallShape &shape) const {
    for (int axis = 0; axis < kShapeRank; ++axis) {
      const int64_t extent = shape.extents[axis];
      if (extent < least.extents[axis] || extent > most.extents[axis]) return false;
    }
    return true;
  }
};

struct Kernel;

// Takes another kernel's place for the calls of some shapes, on one target.
struct TunedKernel {
  const Kernel *kernel;  // with code for one target
  ShapeRange shapes;
  int32_t threads;  // that it was tuned with; tuning.threads holds for just this many
  Tuning tuning;
};

}  // namespace widen
