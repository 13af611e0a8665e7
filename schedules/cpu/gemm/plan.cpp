// Which variants a kernel has: those that some call of its spec could need.
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {
namespace {

constexpr uint32_t only_if(bool needed, GemmVariant variant) {
  return needed ? 1U << variant : 0;
}

bool b_may_be(const Spec &spec, BLayout layout) {
  return spec.b_layout == kAnyB || spec.b_layout == layout;
}

uint32_t tiled_variants(const Spec &spec, const Geometry &geometry, const Machine &machine) {
  const bool along_k = spec.a_layout != kTransposedA;
  const bool whole_steps = has_whole_steps(spec, geometry, spec.k);
  const bool rows = (along_k || reads_any_a(spec, geometry)) && whole_steps;
  const bool may_be_ragged = !has_whole_steps(spec, geometry, std::max(spec.k, 1));
  const bool may_be_short = spec.k <= short_depth(spec, geometry);
  const bool may_be_long = spec.k == 0 || !may_be_short || spec.batch_reduce != 0;
  const bool always_short =
      spec.a_layout == kRowMajorA && whole_steps && !may_be_long && spec.alpha == 0;
  // On ARM the tile leaves no register to widen B to 64 bits, or to subtract its zero points.
  const bool crowded = machine.has_lane_operands && geometry.step_length == 1 &&
                       (spec.acc == WIDEN_I64 || spec.b_zero != 0);
  const bool in_panels = !crowded && (b_may_be(spec, kPackedB) ||
                                      (b_may_be(spec, kRowMajorB) && geometry.step_length == 1));
  const bool streams = along_k && b_may_be(spec, kPackedB) && spec.m <= geometry.tile_rows &&
                       machine.streamed_panels != 0;
  const bool is_bare = takes_only_pointers(spec) && spec.b == spec.acc &&
                       reads_any_a(spec, geometry) &&
                       rows_serve_as_panels(spec, geometry, kGemmBare, spec.n);
  // It gains only where the tile reads A in place.
  const bool whole_k = reads_any_a(spec, geometry) && spec.b_layout != kPackedB &&
                       spec.k <= kMostColumnBytes / geometry.packed_bytes;
  return only_if(rows && may_be_long && whole_k, kGemmWholeK) |
         only_if(!always_short, kGemmKBlocked) | only_if(rows && may_be_long, kGemmKBlockedRows) |
         only_if(rows && may_be_short, kGemmShort) |
         only_if(along_k && may_be_short && may_be_ragged, kGemmShortRagged) |
         only_if(rows && in_panels && may_be_short, kGemmInPlace) |
         only_if(rows && in_panels && !always_short, kGemmInPlaceKBlocked) |
         only_if(rows && streams && !always_short, kGemmStreamed) | only_if(is_bare, kGemmBare) |
         only_if(may_flush(spec, geometry), kGemmExact) |
         only_if(may_flush(spec, geometry), kGemmScan);
}

uint32_t few_rows_variants(const Spec &spec, int rows, bool b_along_n, bool b_along_k) {
  if (!is_float(spec.acc) || is_one_macro_tile(spec) || rows > kMostFewRows) return 0;
  // Pairs would spill in the variant for one row, and without them it is the slower one.
  return only_if(b_along_n, kGemmFewRows) | only_if(b_along_k, kGemmFewRowsTransposed) |
         only_if(b_along_k && rows <= 1 && !transposes_pairs(spec), kGemmOneRowTransposed);
}

uint32_t dense_variants(const Spec &spec, const Geometry &geometry, const Machine &machine) {
  const bool b_along_k = b_may_be(spec, kTransposedB);
  const bool a_along_k = spec.a_layout != kTransposedA;
  const bool any_order = spec.order == WIDEN_ORDER_ANY || is_integer(spec.acc);
  const bool long_floats = is_float(spec.a) && is_float(spec.b) && spec.b_layout != kPackedB &&
                           (spec.k == 0 || spec.k >= kLeastLongSum) && spec.m <= kSmallExtent &&
                           spec.n <= kSmallExtent;
  const bool few = has_fewer_than_lanes(geometry, std::max(spec.m, 1), std::max(spec.n, 1));
  // The runtime makes a product of few columns one of few rows, whose B is this one's A.
  const bool transposes =
      spec.b_layout != kPackedB && gains_by_transposing(spec, geometry, std::max(spec.n, 1));
  return tiled_variants(spec, geometry, machine) |
         few_rows_variants(spec, spec.m, b_may_be(spec, kRowMajorB), b_along_k) |
         (transposes ? few_rows_variants(spec, spec.n, spec.a_layout != kRowMajorA, a_along_k)
                     : 0) |
         only_if(a_along_k && b_along_k && any_order && spec.m <= kDotFormRows, kGemmDotForm) |
         only_if(long_floats && few, kGemmLong) | only_if(long_floats, kGemmTotals);
}

// Unless A is rounded, a block format is decoded while it is packed, one block at a time.
uint32_t block_variants(const Spec &spec) {
  if (spec.quantize_a == 0)
    return only_if(true, kGemmKBlocked) | only_if(spec.a_layout != kTransposedA, kGemmKBlockedRows);
  const bool packed = b_may_be(spec, kPackedB);
  const bool as_stored = b_may_be(spec, kTransposedB);
  return only_if(true, kGemmRoundA) | only_if(packed && spec.m != 1, kGemmBlocks) |
         only_if(packed && spec.m <= 1, kGemmBlocksRow) |
         only_if(as_stored && spec.m != 1, kGemmBlocksTransposed) |
         only_if(as_stored && spec.m <= 1, kGemmBlocksRowTransposed);
}

}  // namespace

TargetCode plan_gemm(const Spec &spec, const Machine &machine) {
  const Geometry geometry =
      spec.quantize_a != 0 ? block_geometry(spec, machine) : choose_tile(spec, machine).geometry();
  const uint32_t variants =
      is_block(spec.b) ? block_variants(spec) : dense_variants(spec, geometry, machine);
  return {machine.target, geometry, variants, {}};
}

}  // namespace widen
