// What the generator hands the runtime, and how a call finds the code that it runs.
#pragma once

#include <cstdint>

#include "runtime/spec.h"
#include "runtime/targets.h"
#include "runtime/tuning.h"

namespace widen {

namespace gpu {
struct Calls;
}

// A compiled Halide pipeline, in argv form. It runs on the calling thread.
using Pipeline = int (*)(void **argv);

// The facts about a level's schedule that the runtime plans with.
struct Geometry {
  int32_t lanes;          // accumulators in one vector
  int32_t tile_rows;      // of the register tile
  int32_t panel_columns;  // of the register tile, and of a panel of B
  int32_t group;          // consecutive k that sit together in packed weights
  int32_t staged_bytes;   // of one staged operand element
  widen_type offset_a =
      WIDEN_NO_TYPE;           // the byte type that the dot instruction cannot take as A, if any
  int32_t a_by_lane = 0;       // nonzero: the tile loads one k of several rows of A as one vector
  int32_t packed_columns = 0;  // if nonzero, the kernel takes no packed B, and packs it this wide
};

// Each kind of kernel numbers its own variants: the pipelines that suit different calls.
inline constexpr int kMaxVariants = 13;

struct Level {
  widen_target target;
  Geometry geometry;
  uint32_t variants;  // a bit for each that exists
  Pipeline pipelines[kMaxVariants];
  const gpu::Calls *gpu = nullptr;  // NULL on a CPU

  bool has(int variant) const { return (variants >> variant & 1) != 0; }
};

struct Kernel {
  Spec spec;
  const Level *levels;  // the CPU's from worst to best, then GPUs; the reference needs none
  int level_count;
  // If set, makes pipelines on first use. It returns NULL, with a message, if it cannot.
  Pipeline (*compile)(const Kernel &, const Level &, int variant, widen_error *) = nullptr;
  const TunedKernel *tuned = nullptr;
  int tuned_count = 0;
};

// The kernels behind one entry point.
struct Library {
  const Kernel *kernels;
  int count;
  // If set, makes a kernel for a call that none of the above covers.
  const Kernel *(*make)(const Spec &call, widen_error *) = nullptr;
};

// The code that one call runs.
struct Selection {
  const Kernel *kernel = nullptr;
  const Level *level = nullptr;  // NULL: the reference
  Tuning tuning{};

  const gpu::Calls *gpu() const { return level != nullptr ? level->gpu : nullptr; }
  // Moves to the kernel that was tuned for this call on this level, if there is one.
  void prefer_tuned(const Spec &call, const CallShape &shape, int32_t threads);
  widen_status pipeline(int variant, Pipeline &found, widen_error *error) const;
};

// Takes the first kernel that covers `call`, and its level for `target`. Of the context, only the
// GPU and the stream count, and only to choose between the targets of a kernel for GPUs alone.
widen_status select_kernel(const Library &library, const Spec &call, widen_target target,
                           Selection &selection, widen_error *error,
                           const widen_context &context = {});
widen_status select_level(const Kernel &kernel, widen_target target, Selection &selection,
                          widen_error *error, const widen_context &context = {});

// The kernels of libwiden.a.
extern const Library kCatalogue;

}  // namespace widen
