// What the CPU schedules of a GEMM and the runtime agree on.
#pragma once

#include <cstdint>

#include "runtime/tables/block_formats.h"
#include "runtime/tables/gemm_arguments.h"
#include "runtime/tables/kernel.h"

namespace widen {

// Each pipeline computes one macro-tile of the output, over all of K. schedules/cpu/gemm draws
// their loop nests, and runtime/ops/gemm/variants.cpp chooses among them.
enum GemmVariant : int32_t {
  kGemmKBlocked,
  kGemmShort,
  kGemmInPlace,
  kGemmInPlaceKBlocked,
  kGemmDotForm,
  kGemmExact,
  kGemmScan,
  kGemmFewRows,
  kGemmFewRowsTransposed,
  kGemmKBlockedRows,
  kGemmShortRagged,
  kGemmStreamed,
  kGemmBlocks,
  kGemmBlocksTransposed,
  kGemmBlocksRow,
  kGemmBlocksRowTransposed,
  kGemmRoundA,
  kGemmLong,
  kGemmTotals,
  kGemmBare,
  kGemmOneRowTransposed,
  kGemmWholeK,
  kGemmPlain,
  kGemmVariantCount
};
static_assert(kGemmVariantCount <= kMaxVariants);

// The shape of a variant's loops.
struct GemmVariantInfo {
  enum Nest {
    kTiled,
    kStreamed,
    kFewRowsNest,
    kDotForm,
    kScan,
    kRounding,
    kBlocks,
    kLong,
    kTotals
  };
  // kRows is contiguous along k too, unless the tile reads_any_a().
  enum LayoutOfA { kAny, kRows, kAlongK };

  const char *name;
  Nest nest = kTiled;
  LayoutOfA a = kAny;
  bool packs_b = false;
  bool is_short = false;  // its sum is one block, so the totals stay in registers
  bool one_row = false;
};

// In the order of GemmVariant.
inline constexpr GemmVariantInfo kGemmVariants[kGemmVariantCount] = {
    // Packs one block of K at a time.
    {.name = "k-blocked", .packs_b = true},
    // Packs all of its B at once.
    {.name = "short", .a = GemmVariantInfo::kRows, .packs_b = true, .is_short = true},
    // Those two, with B read where it lies.
    {.name = "in-place", .a = GemmVariantInfo::kRows, .is_short = true},
    {.name = "in-place-k-blocked", .a = GemmVariantInfo::kRows},
    // Lanes run along k, with nothing packed.
    {.name = "dot-form", .nest = GemmVariantInfo::kDotForm, .a = GemmVariantInfo::kAlongK},
    // k-blocked without the bf16 dot instruction, for operands that it would flush.
    {.name = "exact", .packs_b = true},
    // No product: it finds the least exponent of a bf16 matrix.
    {.name = "scan", .nest = GemmVariantInfo::kScan},
    // These read an unpacked B once, along n or along k.
    {.name = "few-rows", .nest = GemmVariantInfo::kFewRowsNest},
    {.name = "few-rows-transposed", .nest = GemmVariantInfo::kFewRowsNest},
    // k-blocked, with A packed tile by tile, if at all.
    {.name = "k-blocked-rows", .a = GemmVariantInfo::kRows, .packs_b = true},
    // short, for rows of A that end within a step, and so must be packed.
    {.name = "short-ragged", .a = GemmVariantInfo::kAlongK, .packs_b = true, .is_short = true},
    // Reads packed weights once, in long streams.
    {.name = "streamed", .nest = GemmVariantInfo::kStreamed, .a = GemmVariantInfo::kAlongK},
    // Rounded A by a block format, which is packed, or is transposed into panels on the way.
    {.name = "blocks", .nest = GemmVariantInfo::kBlocks},
    {.name = "blocks-transposed", .nest = GemmVariantInfo::kBlocks},
    // The same two, with codes that never leave the registers.
    {.name = "blocks-row", .nest = GemmVariantInfo::kBlocks, .one_row = true},
    {.name = "blocks-row-transposed", .nest = GemmVariantInfo::kBlocks, .one_row = true},
    // No product: it rounds rows of A to bytes, for those four.
    {.name = "round-a", .nest = GemmVariantInfo::kRounding},
    // Each lane sums a block of its own, and stores that sum.
    {.name = "long", .nest = GemmVariantInfo::kLong},
    // No product: it adds such sums in order, and applies the epilogue.
    {.name = "totals", .nest = GemmVariantInfo::kTotals},
    // in-place, with every stride a constant.
    {.name = "bare", .a = GemmVariantInfo::kRows, .is_short = true},
    // few-rows-transposed for one row, with B and the sums in registers.
    {.name = "one-row-transposed", .nest = GemmVariantInfo::kFewRowsNest, .one_row = true},
    // short, for a sum of many blocks. Each tile reads its rows of A from end to end.
    {.name = "whole-k", .a = GemmVariantInfo::kRows, .packs_b = true},
    // The algorithm as it is written, for an autoscheduler. It may keep every block's sums.
    {.name = "plain", .packs_b = true},
};

constexpr const GemmVariantInfo &info(GemmVariant variant) {
  return kGemmVariants[variant];
}
constexpr bool is_for_few_rows(GemmVariant variant) {
  return info(variant).nest == GemmVariantInfo::kFewRowsNest;
}
constexpr bool is_transposed(GemmVariant variant) {
  return variant == kGemmFewRowsTransposed || variant == kGemmOneRowTransposed ||
         variant == kGemmBlocksTransposed || variant == kGemmBlocksRowTransposed;
}
constexpr bool is_tiled(GemmVariant variant) {
  return info(variant).nest <= GemmVariantInfo::kStreamed;
}
constexpr bool takes_any_call(GemmVariant variant) {
  return is_tiled(variant) && info(variant).a == GemmVariantInfo::kAny;
}
constexpr bool is_short(GemmVariant variant) {
  return info(variant).is_short;
}
// Whether a tile takes all of K before the next begins.
constexpr bool finishes_each_tile(GemmVariant variant) {
  return is_short(variant) || variant == kGemmWholeK;
}
constexpr bool packs_b(GemmVariant variant) {
  return info(variant).packs_b;
}

// A target's geometry, as one of its variants departs from it.
constexpr Geometry geometry_of(GemmVariant variant, Geometry geometry) {
  if (info(variant).one_row) geometry.tile_rows = 1;
  if (info(variant).one_row && geometry.one_row_columns != 0)
    geometry.panel_columns = geometry.one_row_columns;
  if (variant == kGemmStreamed) geometry.panel_columns *= geometry.streamed_panels;
  return geometry;
}

inline constexpr int kMaxBatchRank = WIDEN_MAX_RANK - 2;
// Of A and of B. Each further one costs a division wherever a batch is read.
constexpr int batch_axes(const Spec &spec, GemmVariant variant) {
  return spec.batch_reduce == 0 ? 0 : takes_any_call(variant) ? kMaxBatchRank : 1;
}

// kGemmKBlocked packs A in bands of this many rows, a multiple of every tile's and vector's size.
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
  return is_float(spec.acc) && is_float(spec.b) && geometry.step_length == 2;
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
      spec.b_zero != 0 || (spec.b == WIDEN_U8 && geometry.packed_bytes == 1);
  return info(spec.a).bytes() == geometry.packed_bytes && spec.a != geometry.offset_a &&
         !needs_row_sums;
}

// A float is broadcast from wherever it lies, so A may then have any strides.
constexpr bool reads_any_a(const Spec &spec, const Geometry &geometry) {
  return is_float(spec.acc) && !is_block(spec.b) && reads_a_in_place(spec, geometry);
}

// Integers that are read in place must come in rows of `k` elements that end with a step.
constexpr bool has_whole_steps(const Spec &spec, const Geometry &geometry, int64_t k) {
  return (k & (geometry.step_length - 1)) == 0 || !reads_a_in_place(spec, geometry);
}

// Of a packed column, in those variants. Past this, too few panels fit in L2.
inline constexpr int kMostColumnBytes = 8192;

// The longest sum that the short variants take. Bytes cannot overflow so soon.
constexpr int short_depth(const Spec &spec, const Geometry &geometry) {
  return block_length(spec) == kFloatBlock ? kFloatBlock : kMostColumnBytes / geometry.packed_bytes;
}

// kGemmDotForm reads B once for each row, and takes no more rows than this.
inline constexpr int kDotFormRows = 4;

// Past this many rows, packing B pays.
inline constexpr int kMostFewRows = 8;
// The few-rows variants take columns in strips no wider than this.
inline constexpr int kFewRowsStripColumns = 32;

// The rows that they compute for `m`, at most.
constexpr int64_t padded_few_rows(int64_t m) {
  return m <= 2 ? m : m <= 4 ? 4 : (m + kMostFewRows - 1) / kMostFewRows * kMostFewRows;
}

// Weights of this size may well be in a cache, and then a prefetch only slows their product.
inline constexpr int kCachedWeightBytes = 4 << 20;

// Whether `n` columns leave so many lanes idle that the transposed product is faster.
constexpr bool gains_by_transposing(const Spec &spec, const Geometry &geometry, int64_t n) {
  return spec.a == spec.b && n <= kMostFewRows && 2 * n * geometry.step_length <= geometry.lanes;
}

// A kernel whose fixed extents are no longer runs as one macro-tile, on one thread.
inline constexpr int kSmallExtent = 64;
constexpr bool is_one_macro_tile(const Spec &spec) {
  return spec.m != 0 && spec.m <= kSmallExtent && spec.n != 0 && spec.n <= kSmallExtent &&
         spec.k != 0 && spec.k <= kSmallExtent && spec.batch_reduce == 0 && !is_block(spec.b);
}

constexpr bool has_epilogue_inputs(const Spec &spec) {
  return (spec.a_zero | spec.b_zero | spec.scale | spec.a_scale | spec.b_scale | spec.alpha |
          spec.c | spec.bias | spec.activation | spec.clamp | spec.out_zero | spec.batch_reduce |
          spec.gate) != 0;
}

// Whether the addresses of A, B and the output say all about a call.
constexpr bool takes_only_pointers(const Spec &spec) {
  return spec.kind == kGemm && is_one_macro_tile(spec) && spec.a_layout == kRowMajorA &&
         spec.b_layout == kRowMajorB && !has_epilogue_inputs(spec);
}

// A shorter sum would leave most lanes of kGemmLong without a block.
inline constexpr int kLeastLongSum = 3 * kFloatBlock;
// It transposes this many k at once: enough that a sum seldom leaves its register, and few enough
// that its additions overlap the next transposition.
inline constexpr int kLongRun = 16;

// Whether it could beat a tile, which takes about as long for each k however empty it is.
constexpr bool has_fewer_than_lanes(const Geometry &geometry, int64_t m, int64_t n) {
  return m * n <= 2 * int64_t{geometry.lanes} && m + n <= 9;
}

// Whether kGemmInPlace masks its loads of B. With one panel of a fixed width, the mask is constant.
constexpr bool masks_panel(const Spec &spec, const Geometry &geometry) {
  return geometry.step_length == 1 && spec.n != 0 && spec.n < geometry.panel_columns;
}

// Beside a short sum, the tests for the right edge are slow. So whole panels have code of their
// own, and that for the edge masks its loads of B where it is less than a vector.
constexpr bool has_edge_apart(const Spec &spec, const Geometry &geometry, GemmVariant variant) {
  const auto is_plain = [&](widen_type type) { return type == WIDEN_NO_TYPE || type == spec.acc; };
  return is_short(variant) && reads_any_a(spec, geometry) && spec.n == 0 && is_plain(spec.b) &&
         is_plain(spec.out) && is_plain(spec.c) && is_plain(spec.gate) &&
         spec.activation <= WIDEN_ACTIVATION_RELU;
}

// Whether a variant can take a row-major B of `n` columns in place, and read nothing past their
// end.
constexpr bool rows_serve_as_panels(const Spec &spec, const Geometry &geometry, GemmVariant variant,
                                    int64_t n) {
  const bool masks_edge =
      has_edge_apart(spec, geometry, variant) && n % geometry.panel_columns < geometry.lanes;
  return geometry.step_length == 1 &&
         (masks_panel(spec, geometry) || (n & (geometry.lanes - 1)) == 0 || masks_edge);
}

// No macro-tile is wider.
inline constexpr int64_t kMaxColumns = 2048;
// Between the rows of kGemmFewRows's block sums. The excess spreads them over the sets of L1.
inline constexpr int kFewRowsSumStride = kMaxColumns + 128;

}  // namespace widen
