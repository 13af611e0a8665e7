// What the GPU schedules and the runtime agree on.
//
// A GPU pipeline launches nothing. It returns the address of a Program, which a Driver runs.
#pragma once

#include <cstdint>

#include "runtime/tables/gemm_variants.h"

namespace widen::gpu {

inline constexpr int kThreads = 256;  // in every block
inline constexpr int kMaxTensors = 9;
inline constexpr int kMaxParameters = 96;

// Libraries of different releases share one Vulkan driver, so this layout is frozen, and so is
// that of Program.
struct TensorArgument {
  char *data;
  char *begin, *end;  // of all that the launch may touch; NULL if the tensor is absent
  int64_t element_bytes;
  int64_t offset;      // of `data` in the bound memory, in elements; the driver sets it
  int64_t strides[3];  // along x, y and z
};

// A kernel's parameter is the first `bytes` at `offset` in Arguments. With no bytes, it is the
// memory of the TensorArgument there.
struct Parameter {
  uint16_t offset, bytes;
};

// The PTX or SPIR-V follows it.
struct Program {
  uint64_t digest;  // tells programs apart, which their addresses do not once a library is unloaded
  uint32_t code_bytes;
  uint32_t shared_bytes;
  uint32_t tile[2];  // what one block covers: columns and rows, or a count of units and 0
  uint32_t parameter_count;
  uint32_t reserved;
  Parameter parameters[kMaxParameters];
  char entry[96];

  const void *code() const { return this + 1; }
};

// A kernel covers extents[0] x extents[1] x extents[2] positions, called x, y and z.
struct Arguments {
  TensorArgument tensors[kMaxTensors];
  int64_t extents[3];
  int64_t first_block[3];
  // Unit u of a block lies at (u >> shift) % 2^bits within the block, along x and along y.
  int64_t unit_shifts[2], unit_bits[2];
  int64_t present;  // a bit for each tensor

  int64_t count;   // the terms of a product, or the positions of a line that this kernel reads
  int64_t length;  // of the whole line
  int64_t levels;  // of a cumsum's carries

  int64_t batches;  // in each sum
  struct {
    int64_t extent, strides[2];  // in A and in B
  } reduced_axes[kMaxBatchRank];
  int64_t panel_stride;  // from one panel of B to the next
  int64_t steps;         // of GemmStep
  // In the epilogue's type.
  uint64_t scale, alpha, beta, clamp_min, clamp_max;
  int64_t out_zero;
  // Of a block format, in bytes: from one word of a record to the next, and as panel_stride.
  int64_t word_stride, loose_panel_stride;
};

// GEMM: x is n, y is m and z is the batch. In A and B, x and y are the last two axes.
// A block format has no zero points. Its B is the bytes of the records' words, and kLoose their
// other bytes; in both, y counts records.
enum GemmTensor { kOut, kA, kB, kC, kBias, kAScale, kBScale, kAZero, kBZero, kLoose = kBZero };
// With quantize-a, kRounding runs first. Its x is a group of A, and its output the others' A.
enum GemmVariant { kTiled, kFewRows, kRounding };
// The 64-bit words of a rounded group: its bytes, and then its step beside GroupTerms::sum_of_a.
inline constexpr int kRoundedWords = 5;
inline constexpr int kFewRowsLimit = 8;
inline constexpr int kFewRowsBlocks = 8;  // of k, which it sums side by side
inline constexpr int kPanelColumns = 64;

// Bytes are staged as they are, and one step takes four of them.
constexpr bool sums_bytes(const Spec &spec) {
  return spec.acc == WIDEN_I32 && info(spec.a).bytes() + info(spec.b).bytes() == 2;
}

constexpr GemmVariant gemm_variant(int64_t m) {
  return m <= kFewRowsLimit ? kFewRows : kTiled;
}

// Softmax and the norms: x is the position and y the row. A norm's eps is in `alpha`.
enum RowTensor { kRowsOut, kRowsIn, kRowWeight, kRowBias };

// Reductions: x is a group of positions; y and z are lines. A cast has only the first two tensors.
enum ReduceTensor { kResults, kElements, kPartials, kIndices, kNextPartials, kNextIndices };
enum ReduceVariant {
  kCopy,      // makes the input dense, if its lines have no single stride
  kByThread,  // a thread for each block of 256; for a cumsum, the total of each 16 elements
  kByLanes,   // 16 threads for each block; a cumsum has none
  kCombine,   // 16 partials into one, or into the result; for a cumsum, their running sums
  kScan,      // a cumsum's results
};

}  // namespace widen::gpu
