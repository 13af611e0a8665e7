// How a reduction is cut into pipelines: what the generator and the runtime agree on.
//
// A line is cut into blocks, and each block gives one partial result. Partials are merged, 16
// neighbours at a time, until one is left, which is finished into the output's type.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/tables/headroom.h"
#include "runtime/tables/reduce_spec.h"

namespace widen {

// The fixed order. Result bits depend on these two, so they never change.
inline constexpr int kRadix = 16;
inline constexpr int kBlock = kRadix * kRadix;

// Every pipeline works on several lines at once. Its buffers are (line, position).
enum ReduceVariant : int {
  kAlong,   // blocks to partials, or a cumsum's chunk, where positions have stride 1
  kDown,    // the same, where lines have stride 1
  kWide,    // kDown, on more lines at once; only for narrow types
  kMerge,   // partials to fewer partials
  kFinish,  // partials to results; a cumsum has none
  kShort,   // kDown and kFinish in one, for lines of at most 16 elements; a cumsum has none
  kPeaks,   // a selection's greatest key in each block, as in kAlong, of exactly kPeakLines lines
  kTransposed,  // kShort, for lines of up to kTransposedLength that follow each other without a gap
  // The algorithm as it is written, on whole lines. Their buffers are (position, line).
  kPlainAlong,
  kPlainDown,
};

// Whether another order could change a bit. If not, blocks may have any shape.
constexpr bool order_matters(const Spec &spec) {
  return is_float(spec.acc);
}

// The rows that kDown reads side by side. Hardware prefetchers follow this many, but not 16.
inline constexpr int kStreams = 8;

// Where kDown needs two passes over the rows, it keeps this many lanes between them.
inline constexpr int kLanesInBundle = 4;

// The lines that kPeaks reads side by side. A core that does little else reads two faster than one.
inline constexpr int kPeakLines = 2;

// Longer lines are faster in kAlong.
inline constexpr int kTransposedLength = 64;
inline constexpr int kTransposedBytes = 128;
// kTransposed transposes squares of at most this side, and so reads past the end of a line.
inline constexpr int kTransposedSide = 8;

// Lane j of a block takes its elements j, j + lanes, j + 2 lanes, ..., `depth` of them.
struct BlockShape {
  int lanes, depth;

  constexpr int size() const { return lanes * depth; }
};

constexpr BlockShape block_shape(const Spec &spec, ReduceVariant variant) {
  if (variant == kShort || variant == kTransposed) {
    const int size = variant == kShort ? kRadix : kTransposedLength;
    return order_matters(spec) ? BlockShape{kRadix, size / kRadix} : BlockShape{1, size};
  }
  if (order_matters(spec)) return {kRadix, kRadix};
  // Long blocks give long streams, but a position in a short one takes half the bits.
  if (variant != kAlong)
    return {(finds_index(spec.op) ? kBlock : 16 * kBlock) / kStreams, kStreams};
  // The deepest at which a lane of bytes has a 16-bit sum, and an 8-bit position.
  constexpr int kDepth = 128;
  return {std::max(64 / info(spec.in).bytes(), 16), kDepth};
}

// A cumsum's pipeline covers a chunk of 16^levels positions.
constexpr int scan_levels(ReduceVariant variant) {
  return variant == kAlong ? 3 : 1;
}

// A selection's partial is an integer key.
constexpr widen_type partial_type(const Spec &spec) {
  if (!selects(spec.op)) return spec.acc;
  return info(spec.in).bytes() == 8 ? WIDEN_I64 : WIDEN_I32;
}

// A float product keeps its exponent apart, so that nothing overflows or underflows on its way.
constexpr bool splits_exponent(const Spec &spec) {
  return spec.op == WIDEN_REDUCE_PROD && is_float(spec.acc);
}
// A mean also sums its terms times kHeadroom, in case their own sum overflows.
constexpr bool keeps_scaled_sum(const Spec &spec) {
  return spec.op == WIDEN_REDUCE_MEAN && sum_may_overflow(spec.in, spec.acc);
}
// Of a partial's second part, if it has one: a position, that exponent, or that sum.
constexpr widen_type second_type(const Spec &spec) {
  if (finds_index(spec.op) || splits_exponent(spec)) return WIDEN_I64;
  return keeps_scaled_sum(spec) ? spec.acc : WIDEN_NO_TYPE;
}

}  // namespace widen
