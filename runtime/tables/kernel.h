// What the generator hands the runtime.
#pragma once

#include <cstdint>

#include "runtime/tables/spec.h"
#include "runtime/tables/targets.h"
#include "runtime/tables/tuning.h"

namespace widen {

namespace gpu {
struct Calls;
// The runtime's side of a GPU target, or NULL for a CPU's.
const Calls *calls_of(widen_target target);
}  // namespace gpu

// A compiled Halide pipeline, in argv form. It runs on the calling thread.
using Pipeline = int (*)(void **argv);

// The facts about a target's schedule that the runtime plans with. With quantize-a, `step_length`
// is the products that a lane adds at once, and `packed_bytes` the size of 32 rounded elements of
// A.
struct Geometry {
  int32_t lanes;          // accumulators in one vector
  int32_t tile_rows;      // of the register tile
  int32_t panel_columns;  // of the register tile, and of a panel of B
  int32_t step_length;    // consecutive k that sit together in packed weights
  int32_t packed_bytes;   // of one packed operand element
  widen_type offset_a =
      WIDEN_NO_TYPE;            // the byte type that the dot instruction cannot take as A, if any
  int32_t a_by_lane = 0;        // nonzero: the tile loads one k of several rows of A as one vector
  int32_t packed_columns = 0;   // if nonzero, the kernel takes no packed B, and packs it this wide
  int32_t streamed_panels = 1;  // that a few rows read side by side, at most
  int32_t fetches_next_block = 0;  // nonzero: of packed weights that no cache holds
  int32_t one_row_columns = 0;     // if nonzero, of the panel for one row
};

// Each kind of kernel numbers its own variants: the pipelines that suit different calls.
inline constexpr int kMaxVariants = 24;

struct TargetCode {
  widen_target target;
  Geometry geometry;
  uint32_t variants;  // a bit for each that exists
  Pipeline pipelines[kMaxVariants];
  const gpu::Calls *gpu = nullptr;  // NULL on a CPU

  bool has(int variant) const { return (variants >> variant & 1) != 0; }
};

struct Kernel {
  Spec spec;
  const TargetCode *codes;  // the CPU's from worst to best, then GPUs; the reference needs none
  int code_count;
  // If set, makes pipelines on first use. It returns NULL, with a message, if it cannot.
  Pipeline (*compile)(const Kernel &, const TargetCode &, int variant, widen_error *) = nullptr;
  const TunedKernel *tuned = nullptr;
  int tuned_count = 0;

  bool has_code_for(widen_target target) const {
    bool has = target == WIDEN_TARGET_HOST || target == WIDEN_TARGET_REFERENCE;
    for (int at = 0; at < code_count; ++at) has |= codes[at].target == target;
    return has;
  }
};

// The kernels behind one entry point.
struct Library {
  const Kernel *kernels;
  int count;
  // If set, makes a kernel for a call that none of the above covers on its target.
  const Kernel *(*make)(const Spec &call, widen_error *) = nullptr;
};

// The kernels of libwiden.a.
extern const Library kCatalogue;

}  // namespace widen
