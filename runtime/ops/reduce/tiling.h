// Chooses how to walk a reduction's memory, and cuts its lines into tiles. No choice made here
// changes a result.
#pragma once

#include <cstdint>

#include "runtime/core/execution.h"
#include "runtime/core/reduce_call.h"
#include "runtime/core/selection.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {

// Enough that threads which run at different speeds finish together.
inline constexpr int64_t kTasksPerThread = 8;

// kTransposed reads past its last line, so it takes this many from a copy. The others then have
// room.
inline constexpr int64_t kLastTransposedLines = 2 * kRadix;

// Some neighbouring lines, which each pipeline call takes together.
struct Tile {
  char *in;  // the first element of the first line
  char *out;
  int64_t width;
};

struct Tiling {
  Tiling(const ReduceCall &checked, const Selection &selection, const Execution &execution);

  int64_t tiles() const { return tiles_across * (call.lines.elements() / extent()); }
  Tile tile(int64_t index) const;
  // How many pieces the threads would like.
  int64_t tasks() const { return threads == 1 ? 1 : threads * kTasksPerThread; }

  // The axis that tiles are cut from.
  int64_t extent() const { return call.lines.shape[call.lines.rank - 1]; }
  int64_t line_stride() const { return call.lines.strides[call.lines.rank - 1]; }
  int64_t out_stride() const { return call.out.strides[call.out.rank - 1]; }
  // The innermost reduced axis. A line is a sequence of such runs.
  int64_t run() const { return call.line.shape[call.line.rank - 1]; }
  int64_t step() const { return call.line.strides[call.line.rank - 1]; }

  ReduceCall call;              // with as few axes as possible, but at least one of each kind
  int64_t length;               // of a line
  int64_t vector, wide_vector;  // the variant, and kWide, take multiples of this many lines
  int32_t threads = 1;
  ReduceVariant variant = kAlong;
  // The input is first copied to the layout that the variant reads.
  bool packed = false;
  // Too few lines for kDown, but with no gaps, so that it can take 16 positions as more lines.
  bool interleaved = false;
  // A selection of one long line, whose chunks go through kPeaks first.
  bool searches = false;
  int64_t width = 0, widest = 0;  // of a tile, and of the last, which takes the remainder
  int64_t tiles_across = 0;
  int64_t block = 0;  // the positions behind one partial
  // The most positions in one pipeline call: whole blocks, and a power of 16 if order matters.
  int64_t chunk = 0;

 private:
  void choose_walk(const Tuning &tuning);
  int64_t elements_per_call() const;
  void choose_width(const Tuning &tuning);
  void choose_chunk(const Tuning &tuning);
  void choose_search();
};

// Calls body(first, count) so as to cover `width` lines with whole vectors. The last may start
// among earlier lines, even before line 0, and then writes their results again.
template <typename Body>
void cover_with_vectors(int64_t width, int64_t vector, const Body &body) {
  if (width >= vector) body(0, width / vector * vector);
  if (width % vector != 0) body(width - vector, vector);
}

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

// Copies `count` positions of a tile's input, from any number of runs, to a dense patch at `room`.
Patch pack_input(const Tiling &tiling, const Tile &tile, int64_t first, int64_t count, char *room);

}  // namespace widen
