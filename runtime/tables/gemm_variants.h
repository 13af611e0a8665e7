// What the CPU schedules of a GEMM and the runtime agree on.
#pragma once

#include <cstdint>

#include "runtime/tables/block_formats.h"
#include "runtime/tables/gemm_arguments.h"
#include "runtime/tables/kernel.h"

namespace widen {

// Each pipeline computes one rectangle of the output, over all of K. schedules/cpu/gemm draws their
// loop nests.
enum GemmVariant : int32_t {
  kGemmDeep,
  kGemmShallow,
  kGemmShort,
  kGemmInPlace,
  kGemmInPlaceDeep,
  kGemmDotForm,
  kGemmExact,
  kGemmScan,
  kGemmThin,
  kGemmThinTurned,
  kGemmDeepRows,
  kGemmShortRagged,
  kGemmStreamed,
  kGemmBlocks,
  kGemmBlocksTurned,
  kGemmBlocksRow,
  kGemmBlocksRowTurned,
  kGemmRoundA,
  kGemmLong,
  kGemmTotals,
  kGemmBare,
  kGemmRowTurned,
  kGemmPlain,
  kGemmVariantCount
};
static_assert(kGemmVariantCount <= kMaxVariants);

// What can be true of a call, given its kernel. A kernel has a variant if each of that variant's
// facts could be true of some call, and a call can run it if they all are.
using GemmFacts = uint32_t;
enum GemmFact : GemmFacts {
  kPlainSum = 1 << 0,     // it has terms, and at most one axis of batches
  kAAlongK = 1 << 1,      // A is contiguous that way
  kWholeGroups = 1 << 2,  // has_whole_groups()
  kBAlongK = 1 << 3,      // B is not packed, and is contiguous that way
  kBAlongN = 1 << 4,
  kBPacked = 1 << 5,
  kBInPanels = 1 << 6,       // it is packed, or its rows_serve_as_panels()
  kFitsShort = 1 << 7,       // short_depth()
  kFitsShallow = 1 << 8,     // kShallowBytes
  kOneTile = 1 << 9,         // of rows, all of which can be staged at once
  kThinFloats = 1 << 10,     // a float sum of a few rows, all of which can be widened at once
  kFewInAnyOrder = 1 << 11,  // kDotFormRows of a long sum that is exact, or has order=any
  kQuantizesA = 1 << 12,
  kOneRow = 1 << 13,
  kAInTiles = 1 << 14,        // A is contiguous along k, or the tile reads_any_a()
  kLongFloats = 1 << 15,      // a float sum of many blocks and few outputs, with no zero points
  kFewerThanLanes = 1 << 16,  // so few outputs that each lane should take a block

  // These are only ever asked of a kernel.
  kMayBeLong = 1 << 17,      // for the short variants
  kMayNotBeShort = 1 << 18,  // that, or one of those may be ruled out otherwise
  kMayBeRagged = 1 << 19,    // some call lacks kWholeGroups
  kHasMiddle = 1 << 20,      // a sum can be too long for kFitsShort, and not for kFitsShallow
  kMayFlush = 1 << 21,       // may_flush()
  kPrepares = 1 << 22,       // it has a pipeline that runs before the product
  kIsBare = 1 << 23,         // takes_only_pointers(), and the tile reads both operands in place
  kHasNoSchedule = 1 << 24,  // its loops are left to whoever compiles it
};
inline constexpr GemmFacts kRowsOfA = kPlainSum | kAInTiles | kWholeGroups;

constexpr GemmFacts fact_if(bool holds, GemmFacts facts) {
  return holds ? facts : 0;
}

struct GemmVariantInfo {
  enum Nest { kTiled, kStreamed, kThin, kDotForm, kScan, kRounding, kBlocks, kLong, kTotals };
  enum Totals { kInMemory, kForEachTile, kInRegisters };

  const char *name;
  Nest nest = kTiled;
  Totals totals = kInMemory;
  bool stages_b = false;
  GemmFacts needs = 0;     // with none, it takes any call
  GemmFacts worth_it = 0;  // what else a kernel needs, to be given it

  constexpr bool can_run(GemmFacts facts) const { return (facts & needs) == needs; }
};

// In the order of GemmVariant.
inline constexpr GemmVariantInfo kGemmVariants[kGemmVariantCount] = {
    // Stages one block of K at a time.
    {.name = "deep", .stages_b = true, .worth_it = kMayNotBeShort},
    // Stages all of its B at once.
    {.name = "shallow",
     .totals = GemmVariantInfo::kForEachTile,
     .stages_b = true,
     .needs = kRowsOfA | kFitsShallow,
     .worth_it = kMayBeLong | kHasMiddle},
    // The same for a sum of one block.
    {.name = "short",
     .totals = GemmVariantInfo::kInRegisters,
     .stages_b = true,
     .needs = kRowsOfA | kFitsShort},
    // The same, with B read where it lies.
    {.name = "in-place",
     .totals = GemmVariantInfo::kInRegisters,
     .needs = kRowsOfA | kBInPanels | kFitsShort},
    {.name = "in-place-deep", .needs = kRowsOfA | kBInPanels, .worth_it = kMayNotBeShort},
    // Lanes run along k, with nothing staged.
    {.name = "dot-form",
     .nest = GemmVariantInfo::kDotForm,
     .needs = kPlainSum | kAAlongK | kBAlongK | kFewInAnyOrder},
    // deep without the bf16 dot instruction, for operands that it would flush.
    {.name = "exact", .stages_b = true, .worth_it = kMayFlush},
    // No product: it finds the least exponent of a bf16 matrix.
    {.name = "scan", .nest = GemmVariantInfo::kScan, .worth_it = kMayFlush},
    // These read an unpacked B once, for any A.
    {.name = "thin", .nest = GemmVariantInfo::kThin, .needs = kPlainSum | kThinFloats | kBAlongN},
    {.name = "thin-turned",
     .nest = GemmVariantInfo::kThin,
     .needs = kPlainSum | kThinFloats | kBAlongK},
    // deep, with A staged tile by tile, if at all.
    {.name = "deep-rows", .stages_b = true, .needs = kRowsOfA, .worth_it = kMayBeLong},
    // short, for rows of A that end within a group, and so must be staged.
    {.name = "short-ragged",
     .totals = GemmVariantInfo::kInRegisters,
     .stages_b = true,
     .needs = kPlainSum | kAAlongK | kFitsShort,
     .worth_it = kMayBeRagged},
    // Reads packed weights once, in long streams.
    {.name = "streamed",
     .nest = GemmVariantInfo::kStreamed,
     .needs = kRowsOfA | kAAlongK | kBPacked | kOneTile,
     .worth_it = kMayNotBeShort},
    // Rounded A by a block format, which is packed, or is turned into panels on the way.
    {.name = "blocks", .nest = GemmVariantInfo::kBlocks, .needs = kQuantizesA | kBPacked},
    {.name = "blocks-turned", .nest = GemmVariantInfo::kBlocks, .needs = kQuantizesA | kBAlongK},
    // The same two, with codes that never leave the registers.
    {.name = "blocks-row",
     .nest = GemmVariantInfo::kBlocks,
     .needs = kQuantizesA | kBPacked | kOneRow},
    {.name = "blocks-row-turned",
     .nest = GemmVariantInfo::kBlocks,
     .needs = kQuantizesA | kBAlongK | kOneRow},
    // No product: it rounds rows of A to bytes, for those four.
    {.name = "round-a", .nest = GemmVariantInfo::kRounding, .needs = kQuantizesA | kPrepares},
    // Each lane sums a block of its own, and stores that sum.
    {.name = "long", .nest = GemmVariantInfo::kLong, .needs = kLongFloats | kFewerThanLanes},
    // No product: it adds such sums in order, and applies the epilogue.
    {.name = "totals", .nest = GemmVariantInfo::kTotals, .needs = kLongFloats},
    // in-place, with every stride a constant.
    {.name = "bare", .totals = GemmVariantInfo::kInRegisters, .needs = kRowsOfA | kIsBare},
    // thin-turned for one row, with B and the sums in registers.
    {.name = "row-turned",
     .nest = GemmVariantInfo::kThin,
     .needs = kPlainSum | kThinFloats | kBAlongK | kOneRow},
    // The algorithm as it is written. It may keep every block's sums, and is its level's only
    // variant.
    {.name = "plain", .stages_b = true, .worth_it = kHasNoSchedule},
};

constexpr const GemmVariantInfo &info(GemmVariant variant) {
  return kGemmVariants[variant];
}
constexpr bool is_thin(GemmVariant variant) {
  return info(variant).nest == GemmVariantInfo::kThin;
}
constexpr bool is_turned(GemmVariant variant) {
  return is_thin(variant) && (info(variant).needs & kBAlongK) != 0;
}
constexpr bool is_tiled(GemmVariant variant) {
  return info(variant).nest <= GemmVariantInfo::kStreamed;
}
constexpr bool takes_any_call(GemmVariant variant) {
  return is_tiled(variant) && info(variant).needs == 0;
}
constexpr bool is_short(GemmVariant variant) {
  return info(variant).totals == GemmVariantInfo::kInRegisters;
}
constexpr bool is_deep(GemmVariant variant) {
  return info(variant).totals == GemmVariantInfo::kInMemory;
}
constexpr bool stages_b(GemmVariant variant) {
  return info(variant).stages_b;
}

// A level's geometry, as one of its variants departs from it.
constexpr Geometry geometry_of(GemmVariant variant, Geometry geometry) {
  if ((info(variant).needs & kOneRow) != 0) geometry.tile_rows = 1;
  if (variant == kGemmStreamed) geometry.panel_columns *= geometry.streamed_panels;
  return geometry;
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
  return is_float(spec.acc) && is_float(spec.b) && geometry.group == 2;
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

// A float is broadcast from wherever it lies, so A may then have any strides.
constexpr bool reads_any_a(const Spec &spec, const Geometry &geometry) {
  return is_float(spec.acc) && !is_block(spec.b) && reads_a_in_place(spec, geometry);
}

// Integers that are read in place must come in rows of `k` elements that end with a group.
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

// Weights of this size may well be in a cache, and then a prefetch only slows their product.
inline constexpr int kCachedWeightBytes = 4 << 20;

// Whether `n` columns leave so many lanes idle that the transposed product is faster.
constexpr bool gains_by_transposing(const Spec &spec, const Geometry &geometry, int64_t n) {
  return spec.a == spec.b && n <= kThinRows && 2 * n * geometry.group <= geometry.lanes;
}

// A kernel whose fixed extents are no longer runs as one rectangle, on one thread.
inline constexpr int kSmallExtent = 64;
constexpr bool is_one_rectangle(const Spec &spec) {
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
  return spec.kind == kGemm && is_one_rectangle(spec) && spec.a_layout == kRowMajorA &&
         spec.b_layout == kRowMajorB && !has_epilogue_inputs(spec);
}

// A shorter sum would leave most lanes of kGemmLong without a block.
inline constexpr int kLeastLongSum = 3 * kFloatBlock;
// It turns this many k at once: enough that a sum seldom leaves its register, and few enough that
// its additions overlap the next turn.
inline constexpr int kLongRun = 16;

// Whether it could beat a tile, which takes about as long for each k however empty it is.
constexpr bool has_fewer_than_lanes(const Geometry &geometry, int64_t m, int64_t n) {
  return m * n <= 2 * int64_t{geometry.lanes} && m + n <= 9;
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
