#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {
namespace {

// Pairs would spill in row-turned, and without them it is the slower variant.
GemmFacts facts_of_rows(const Spec &spec, int rows) {
  return fact_if(rows <= 1 && !turns_pairs(spec), kOneRow);
}

GemmFacts possible_facts(const Spec &spec, const Geometry &geometry, const Machine &machine) {
  const auto b_may_be = [&](BLayout layout) {
    return spec.b_layout == kAnyB || spec.b_layout == layout;
  };
  const bool whole_groups = has_whole_groups(spec, geometry, spec.k);
  const bool may_be_short = spec.k <= short_depth(spec, geometry);
  const bool may_be_long = spec.k == 0 || !may_be_short || spec.batch_reduce != 0;
  const bool always_short =
      spec.a_layout == kRowMajorA && whole_groups && !may_be_long && spec.alpha == 0;
  const bool in_panels = b_may_be(kPackedB) || (b_may_be(kRowMajorB) && geometry.group == 1);
  // On ARM the tile leaves no register to widen B to 64 bits, or to subtract its zero points.
  const bool crowded = machine.has_lane_operands && geometry.group == 1 &&
                       (spec.acc == WIDEN_I64 || spec.b_zero != 0);
  const bool any_order = spec.order == WIDEN_ORDER_ANY || is_integer(spec.acc);
  const bool long_floats = is_float(spec.a) && is_float(spec.b) && spec.b_layout != kPackedB &&
                           (spec.k == 0 || spec.k >= kLeastLongSum) && spec.m <= kSmallExtent &&
                           spec.n <= kSmallExtent;
  const bool few = has_fewer_than_lanes(geometry, std::max(spec.m, 1), std::max(spec.n, 1));
  const bool is_bare = takes_only_pointers(spec) && spec.b == spec.acc &&
                       reads_any_a(spec, geometry) && rows_serve_as_panels(spec, geometry, spec.n);
  // An A that is a vector has both layouts, but kGemmDeep serves that too.
  return kPlainSum | fact_if(spec.a_layout != kTransposedA, kAAlongK | kAInTiles) |
         fact_if(reads_any_a(spec, geometry), kAInTiles) | fact_if(long_floats, kLongFloats) |
         fact_if(few, kFewerThanLanes) | facts_of_rows(spec, spec.m) | fact_if(is_bare, kIsBare) |
         fact_if(whole_groups, kWholeGroups) | fact_if(b_may_be(kTransposedB), kBAlongK) |
         fact_if(b_may_be(kRowMajorB), kBAlongN) | fact_if(b_may_be(kPackedB), kBPacked) |
         fact_if(in_panels && !crowded, kBInPanels) | fact_if(may_be_short, kFitsShort) |
         fact_if(int64_t{spec.k} * geometry.staged_bytes <= kShallowBytes, kFitsShallow) |
         fact_if(spec.m <= geometry.tile_rows && machine.streamed_panels != 0, kOneTile) |
         fact_if(is_float(spec.acc) && spec.m <= kThinRows && !is_one_rectangle(spec),
                 kThinFloats) |
         fact_if(any_order && spec.m <= kDotFormRows, kFewInAnyOrder) |
         fact_if(may_be_long, kMayBeLong) | fact_if(!always_short, kMayNotBeShort) |
         fact_if(!has_whole_groups(spec, geometry, std::max(spec.k, 1)), kMayBeRagged) |
         fact_if(short_depth(spec, geometry) == kFloatBlock, kHasMiddle) |
         fact_if(may_flush(spec, geometry), kMayFlush);
}

// The runtime turns a product of few columns into one of few rows, whose B is this one's A.
GemmFacts facts_of_transpose(const Spec &spec, const Geometry &geometry) {
  const bool may_transpose = is_float(spec.acc) && spec.b_layout != kPackedB &&
                             !is_one_rectangle(spec) &&
                             gains_by_transposing(spec, geometry, std::max(spec.n, 1));
  return fact_if(may_transpose, kPlainSum | kThinFloats) | facts_of_rows(spec, spec.n) |
         fact_if(spec.a_layout != kRowMajorA, kBAlongN) |
         fact_if(spec.a_layout != kTransposedA, kBAlongK);
}

// Unless A is rounded, a block format is decoded while it is staged, one block at a time.
GemmFacts facts_of_blocks(const Spec &spec) {
  if (spec.quantize_a == 0)
    return kMayBeLong | kMayNotBeShort | fact_if(spec.a_layout != kTransposedA, kRowsOfA);
  return kQuantizesA | kPrepares | fact_if(spec.m <= 1, kOneRow) |
         fact_if(spec.b_layout != kTransposedB, kBPacked) |
         fact_if(spec.b_layout != kPackedB, kBAlongK);
}

uint32_t variants_for(GemmFacts facts) {
  uint32_t variants = 0;
  for (int variant = 0; variant < kGemmVariantCount; ++variant) {
    const GemmFacts wanted = kGemmVariants[variant].needs | kGemmVariants[variant].worth_it;
    if ((facts & wanted) == wanted) variants |= 1U << variant;
  }
  return variants;
}

}  // namespace

Level plan_gemm(const Spec &spec, const Machine &machine) {
  const Geometry geometry =
      spec.quantize_a != 0 ? block_geometry(spec, machine) : choose_tile(spec, machine).geometry();
  const uint32_t variants = is_block(spec.b)
                                ? variants_for(facts_of_blocks(spec))
                                : variants_for(possible_facts(spec, geometry, machine)) |
                                      variants_for(facts_of_transpose(spec, geometry));
  return {machine.target, geometry, variants, {}};
}

}  // namespace widen
