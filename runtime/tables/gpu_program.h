// What the GPU schedules and the runtime agree on.
//
// A GPU pipeline launches nothing. It returns the address of a Program, which a Driver runs.
#pragma once

#include <cstdint>

#include "runtime/tables/gemm_variants.h"

namespace widen::gpu {

inline constexpr int kThreads = 256;  // in every block
inline constexpr int kMaxTensors = 10;
inline constexpr int kVulkanTensors = 9;  // that one kernel may use; frozen, as below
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
  int64_t runs[2];  // the Runs of A and of B

  // Of attention: see AttentionInputs.
  int64_t heads, first_seen, keys;
  int64_t head_strides[kMaxTensors];
};

// Whether a call may give its output's memory as an input too.
constexpr bool may_work_in_place(const Spec &spec) {
  return spec.c != 0 || spec.gate != 0 || (spec.kind == kCast && !has_block_format(spec)) ||
         spec.kind == kSoftmax || spec.kind == kNorm;
}

// Which neighbours one aligned load can take: kRun of them, or twice as many bytes along k.
enum Runs { kNoRuns, kRunsAlongK, kRunsAcross };
inline constexpr int kRun = 4;

// GEMM: x is n, y is m and z is the batch. In A and B, x and y are the last two axes.
// A block format has no zero points. Its B is the bytes of the records' words, and kLoose their
// other bytes; in both, y counts records.
enum GemmTensor { kOut, kA, kB, kC, kBias, kAScale, kBScale, kAZero, kBZero, kGate };
inline constexpr GemmTensor kLoose = kBZero;
// With quantize-a, kRounding runs first. Its x is a group of A, and its output the others' A.
enum GemmVariant { kTiled, kFewRows, kRounding, kAnyOrder };
// The 64-bit words of a rounded group: its bytes, and then its step beside GroupTerms::sum_of_a.
inline constexpr int kRoundedWords = 5;
inline constexpr int kFewRowsLimit = 8;
inline constexpr int kFewRowsBlocks = 8;  // of k, which it sums side by side
inline constexpr int kPanelColumns = 64;

// Bytes are staged as they are, and one step takes four of them.
constexpr bool sums_bytes(const Spec &spec) {
  return spec.acc == WIDEN_I32 && info(spec.a).bytes() + info(spec.b).bytes() == 2;
}

// The type in which kAnyOrder hands both operands to tensor cores, if there is one. Those for fp8
// need sm_89, and keep too few bits of a sum.
constexpr widen_type any_order_type(const Spec &spec, widen_target target) {
  if (target != WIDEN_TARGET_CUDA || spec.order != WIDEN_ORDER_ANY || spec.acc != WIDEN_F32)
    return WIDEN_NO_TYPE;
  constexpr widen_type kTaken[] = {WIDEN_F16, WIDEN_BF16, WIDEN_TF32};
  for (const widen_type type : kTaken) {
    if (holds(type, spec.a) && holds(type, spec.b)) return type;
  }
  return WIDEN_NO_TYPE;
}

constexpr GemmVariant gemm_variant(int64_t m, bool in_any_order = false) {
  return m <= kFewRowsLimit ? kFewRows : in_any_order ? kAnyOrder : kTiled;
}

// A temporary of i32 says which positions of a row count. A row of it has their number, and then
// the first of them if they are a run, or else -1 and a list of them.
inline constexpr int kVisibleHead = 2;

// Attention takes the first five of AttentionVariant. y is a row of a band and z its KV head; x is
// a key, or for the sums a column of V. Q, the mask, the sinks and the result have positions along
// y, and their head_strides. K and V have keys along y. The softcap, or 0, is in `alpha`. For the
// sums, `scale` multiplies V. kInverses has two values for a row: the inverse, and whether a sum of
// its tile was not finite.
enum AttentionTensor {
  kAttended,
  kQueries,
  kKeys,
  kValues,
  kMask,
  kSinks,
  kBandWeights,
  kInverses,
  kVisibleKeys,
};
// With a mask, the first runs before the weights. The second takes the sums of the rows that tiles
// cannot, whose keys are no run from the first.
enum MaskedVariant { kFindingKeys = 5, kGatheredSums };
// So many rows share their causal edge: that of the last.
inline constexpr int kEdgeRows = 64;

// Softmax and the norms: x is the position and y the row. A norm's eps is in `alpha`.
enum RowTensor { kRowsOut, kRowsIn, kRowWeight, kRowBias, kVisibleElements };
// A softmax runs the second first.
enum RowVariant { kWholeRows, kFindingElements };

// Reductions: x is a run of positions; y and z are lines. A cast has the first two, and a gate.
enum ReduceTensor { kResults, kElements, kPartials, kSeconds, kNextPartials, kNextSeconds };
inline constexpr ReduceTensor kCastGate = kPartials;
enum ReduceVariant {
  kCopy,      // makes the input dense, if its lines have no single stride
  kByThread,  // a thread for each block of 256; for a cumsum, the total of each 16 elements
  kByLanes,   // 16 threads for each block; a cumsum has none
  kCombine,   // 16 partials into one, or into the result; for a cumsum, their running sums
  kScan,      // a cumsum's results
};

}  // namespace widen::gpu
