// What the CPU schedules of a GEMM and the runtime agree on.
#pragma once

#include <cstdint>

#include "runtime/tables/kernel.h"

namespace widen {

// Each pipeline computes one rectangle of the output, over all of K. schedules/cpu/gemm/tiled.cpp
// draws their loop nests.
enum GemmVariant : int32_t {
  kGemmDeep,         // stages one block of K at a time, and takes any call
  kGemmShallow,      // stages all of its B at once; A is row-major, as in the next three
  kGemmShort,        // the same for a sum of one block, whose total stays in registers
  kGemmInPlace,      // the same, with B read where it lies, in panels
  kGemmInPlaceDeep,  // reads B in panels, one block of K at a time
  kGemmDotForm,      // order=any or integers: few rows, with A and B both contiguous along k
  kGemmExact,        // kGemmDeep without the bf16 dot instruction, for operands that it would flush
  kGemmScan,         // finds the least exponent of a bf16 matrix
  kGemmThin,        // float sums: a few rows of any A, and an unpacked B that is contiguous along n
  kGemmThinTurned,  // the same, with B contiguous along k
  kGemmDeepRows,    // kGemmDeep for a row-major A, which it stages tile by tile, if at all
  kGemmShortRagged,  // kGemmShort for rows of A that end within a group, and so must be staged
  kGemmStreamed,     // one tile of rows of a row-major A, and packed weights
  kGemmVariantCount
};
static_assert(kGemmVariantCount <= kMaxVariants);
inline constexpr const char *kGemmVariantNames[kGemmVariantCount] = {
    "deep", "shallow", "short",       "in-place",  "in-place-deep", "dot-form", "exact",
    "scan", "thin",    "thin-turned", "deep-rows", "short-ragged",  "streamed"};

constexpr bool is_thin(GemmVariant variant) {
  return variant == kGemmThin || variant == kGemmThinTurned;
}
constexpr bool is_tiled(GemmVariant variant) {
  return variant != kGemmDotForm && variant != kGemmScan && !is_thin(variant);
}
constexpr bool takes_any_call(GemmVariant variant) {
  return variant == kGemmDeep || variant == kGemmExact;
}
constexpr bool is_short(GemmVariant variant) {
  return variant == kGemmShort || variant == kGemmShortRagged || variant == kGemmInPlace;
}
constexpr bool stages_b(GemmVariant variant) {
  return is_tiled(variant) && variant != kGemmInPlace && variant != kGemmInPlaceDeep &&
         variant != kGemmStreamed;
}
// Whether the totals of the whole rectangle are kept in memory.
constexpr bool is_deep(GemmVariant variant) {
  return variant != kGemmShallow && !is_short(variant);
}

// The bits of a pipeline's `steps` argument, for steps that have no identity value.
enum GemmStep : uint32_t {
  kStepBScale = 1,
  kStepC = 2,
  kStepBias = 4,
  kStepRelu = 8,
  kStepGelu = 16,
  kStepAScale = 32,
};

// An integer C is added to an integer sum as it is.
constexpr bool has_beta(const Spec &spec) {
  return is_float(spec.c) || (spec.c != 0 && is_float(spec.acc));
}

inline constexpr int kMaxBatchRank = WIDEN_MAX_RANK - 2;
// Of A and of B. Each further one costs a division wherever a batch is read.
constexpr int batch_axes(const Spec &spec, GemmVariant variant) {
  return spec.batch_reduce == 0 ? 0 : takes_any_call(variant) ? kMaxBatchRank : 1;
}

// kGemmDeep stages A in bands of this many rows, a multiple of every tile's and vector's size.
inline constexpr int kBandRows = 48;

// The contract fixes the block of a float sum. An integer sum is exact, so its block need only be
// short enough not to overflow before the zero points are accounted for.
inline constexpr int kFloatBlock = 256;
constexpr int block_length(const Spec &spec) {
  const bool bytes = is_integer(spec.acc) && info(spec.a).bytes() + info(spec.b).bytes() == 2;
  return bytes ? 1024 : kFloatBlock;
}

// vdpbf16ps adds the second product of each pair first, so pairs are stored descending.
constexpr bool uses_bf16_dot(const Spec &spec, const Geometry &geometry) {
  return is_float(spec.acc) && geometry.group == 2;
}

// That instruction flushes subnormals, which no other type gives as bf16 or in a product.
constexpr bool may_flush(const Spec &spec, const Geometry &geometry) {
  return uses_bf16_dot(spec, geometry) && (spec.a == WIDEN_BF16 || spec.b == WIDEN_BF16);
}

// The least exponent of a bf16 matrix is the biased exponent
// of its least nonzero magnitude, or kNoExponent if there is none.
inline constexpr int32_t kNoExponent = 255;
// A bf16 value of biased exponent e is a multiple of 2^(e - 134). If every product is a multiple
// of 2^-126, so is every rounded sum, and none is subnormal.
constexpr bool bf16_dot_is_exact(int64_t least_of_a, int64_t least_of_b) {
  return least_of_a > 0 && least_of_b > 0 && (least_of_a - 134) + (least_of_b - 134) >= -126;
}

// Whether the variants for a row-major A multiply A's elements as they are stored.
constexpr bool reads_a_in_place(const Spec &spec, const Geometry &geometry) {
  if (geometry.a_by_lane != 0) return false;
  if (is_float(spec.acc)) return spec.a == spec.acc;
  const bool needs_row_sums =
      spec.b_zero != 0 || (spec.b == WIDEN_U8 && geometry.staged_bytes == 1);
  return info(spec.a).bytes() == geometry.staged_bytes && spec.a != geometry.offset_a &&
         !needs_row_sums;
}

// They can then take only rows of `k` elements that end with a group.
constexpr bool has_whole_groups(const Spec &spec, const Geometry &geometry, int64_t k) {
  return (k & (geometry.group - 1)) == 0 || !reads_a_in_place(spec, geometry);
}

// The shallow variants take sums of up to this many bytes of staged elements. That bounds their
// scratch, and past it too few panels fit in L2.
inline constexpr int64_t kShallowBytes = 8192;

// The longest sum that kGemmShort and kGemmInPlace take. Bytes cannot overflow so soon.
constexpr int short_depth(const Spec &spec, const Geometry &geometry) {
  return block_length(spec) == kFloatBlock ? kFloatBlock : kShallowBytes / geometry.staged_bytes;
}

// kGemmDotForm reads B once for each row, and takes no more rows than this.
inline constexpr int kDotFormRows = 4;

// Past this many rows, staging B pays.
inline constexpr int kThinRows = 8;
// The thin variants take columns in strips no wider than this.
inline constexpr int kThinStripColumns = 32;

// The rows that they compute for `m`, at most.
constexpr int64_t thin_rows(int64_t m) {
  return m <= 2 ? m : m <= 4 ? 4 : (m + kThinRows - 1) / kThinRows * kThinRows;
}

constexpr bool has_wide_vectors(const Spec &spec, const Geometry &geometry) {
  return geometry.lanes * info(spec.acc).bytes() == 64;
}

// kGemmStreamed reads up to this many panels side by side. Zen 3 is fastest with several prefetched
// streams, and Zen 4, with AVX-512, with one plain one.
constexpr int streamed_panels(const Spec &spec, const Geometry &geometry) {
  return has_wide_vectors(spec, geometry) ? 1 : 4;
}

// Weights of this size may well be in a cache, and then a prefetch only slows their product.
inline constexpr int kCachedWeightBytes = 4 << 20;

// Whether a kernel fetches larger ones a block ahead. The gain is known only for x86.
constexpr bool fetches_next_block(const Spec &spec, const Geometry &geometry) {
  return geometry.lanes * info(spec.acc).bytes() >= 32 &&
         (spec.b_layout == kAnyB || spec.b_layout == kPackedB);
}

// Whether `n` columns leave so many lanes idle that the transposed product is faster.
constexpr bool gains_by_transposing(const Spec &spec, const Geometry &geometry, int64_t n) {
  return spec.a == spec.b && n <= kThinRows && 2 * n * geometry.group <= geometry.lanes;
}

// A kernel whose fixed extents are no longer runs as one rectangle, on one thread.
inline constexpr int kSmallExtent = 64;
constexpr bool is_one_rectangle(const Spec &spec) {
  return spec.m != 0 && spec.m <= kSmallExtent && spec.n != 0 && spec.n <= kSmallExtent &&
         spec.k != 0 && spec.k <= kSmallExtent && spec.batch_reduce == 0;
}

// Whether kGemmInPlace masks its loads of B. With one panel of a fixed width, the mask is constant.
constexpr bool masks_panel(const Spec &spec, const Geometry &geometry) {
  return geometry.group == 1 && spec.n != 0 && spec.n < geometry.panel_columns;
}

// Whether it can then take a row-major B of `n` columns, and read nothing past their end.
constexpr bool rows_serve_as_panels(const Spec &spec, const Geometry &geometry, int64_t n) {
  return geometry.group == 1 && (masks_panel(spec, geometry) || (n & (geometry.lanes - 1)) == 0);
}

// No rectangle is wider.
inline constexpr int64_t kMaxColumns = 2048;
// Between the rows of kGemmThin's block sums. The excess spreads them over the sets of L1.
inline constexpr int kThinSumStride = kMaxColumns + 128;

}  // namespace widen
