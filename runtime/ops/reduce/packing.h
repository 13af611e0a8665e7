// Copies between a caller's layout and the dense one that a pipeline works on.
#pragma once

#include <cstdint>

#include "runtime/ops/reduce/tiling.h"

namespace widen {

// Part of a tile: element (line, position) is at line * line_stride + position * step.
struct Patch {
  char *data;
  int64_t line_stride, step;
};

// The dense layout of `width` lines of `count` positions that `variant` takes.
inline Patch dense_patch(ReduceVariant variant, char *data, int64_t width, int64_t count) {
  return variant == kAlong ? Patch{data, count, 1} : Patch{data, 1, width};
}

void copy_patch(Patch from, Patch to, int64_t width, int64_t count, widen_type type);

// A tile's input from position `first` on, where it lies. Valid to the end of that run.
Patch input_patch(const Tiling &tiling, const Tile &tile, int64_t first);

// Copies `count` positions of a tile's input, from any number of runs, to a dense patch at `pack`.
Patch pack_input(const Tiling &tiling, const Tile &tile, int64_t first, int64_t count, char *room);

}  // namespace widen
