// What the CPU schedules of a GEMM and the runtime agree on.
#pragma once

#include <cstdint>

#include "runtime/kernel.h"

namespace widen {

// Each pipeline computes one rectangle of the output, over all of K. schedules/cpu/gemm.cpp draws
// their loop nests.
enum GemmVariant : int32_t {
  kGemmDeep,         // stages one block of K at a time, and takes any call
  kGemmShallow,      // stages all of its B at once; A is row-major, as in the next three
  kGemmShort,        // the same for a sum of one block, whose total stays in registers
  kGemmInPlace,      // the same, with B read where it lies, in panels
  kGemmInPlaceDeep,  // reads B in panels, one block of K at a time
  kGemmDotForm,      // order=any or integers: few rows, with A and B both contiguous along k
  kGemmExact,        // kGemmDeep without the bf16 dot instruction, for operands that it would flush
  kGemmScan,         // finds the least exponent of a bf16 matrix
  kGemmVariantCount
};
inline constexpr const char *kGemmVariantNames[kGemmVariantCount] = {
    "deep", "shallow", "short", "in-place", "in-place-deep", "dot-form", "exact", "scan"};

constexpr bool takes_any_call(GemmVariant variant) {
  return variant == kGemmDeep || variant == kGemmExact;
}
constexpr bool is_short(GemmVariant variant) {
  return variant == kGemmShort || variant == kGemmInPlace;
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

// That instruction flushes subnormals. The least exponent of a bf16 matrix is the biased exponent
// of its least nonzero magnitude, or kNoExponent if there is none.
inline constexpr int32_t kNoExponent = 255;
// A bf16 value of biased exponent e is a multiple of 2^(e - 134). If every product is a multiple
// of 2^-126, so is every rounded sum, and none is subnormal.
constexpr bool bf16_dot_is_exact(int32_t least_of_a, int32_t least_of_b) {
  return least_of_a > 0 && least_of_b > 0 && (least_of_a - 134) + (least_of_b - 134) >= -126;
}

// Whether the variants for a row-major A multiply A's elements as they are stored. Its rows must
// then hold whole groups.
constexpr bool reads_a_in_place(const Spec &spec, const Geometry &geometry) {
  if (geometry.a_by_lane != 0) return false;
  if (is_float(spec.acc)) return spec.a == spec.acc;
  const bool needs_row_sums =
      spec.b_zero != 0 || (spec.b == WIDEN_U8 && geometry.staged_bytes == 1);
  return info(spec.a).bytes() == geometry.staged_bytes && spec.a != geometry.offset_a &&
         !needs_row_sums;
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

// Whether a fixed shape is so small that each matrix is always one rectangle, on one thread.
constexpr bool is_one_rectangle(const Spec &spec) {
  return spec.m != 0 && spec.m <= 64 && spec.n != 0 && spec.n <= 64 && spec.k != 0 &&
         spec.k <= 64 && spec.batch_reduce == 0;
}

// Whether kGemmInPlace masks its loads of B. With one panel of a fixed width, the mask is constant.
constexpr bool masks_panel(const Spec &spec, const Geometry &geometry) {
  return geometry.group == 1 && spec.n != 0 && spec.n < geometry.panel_columns;
}

// Whether it can then take a row-major B of `n` columns, and read nothing past their end.
constexpr bool rows_serve_as_panels(const Spec &spec, const Geometry &geometry, int64_t n) {
  return geometry.group == 1 && (masks_panel(spec, geometry) || n % geometry.lanes == 0);
}

// No rectangle is wider.
inline constexpr int64_t kMaxColumns = 2048;

}  // namespace widen
