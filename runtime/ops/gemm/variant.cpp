#include "runtime/ops/gemm/variant.h"

#include <algorithm>
#include <cstdlib>

namespace widen {
namespace {

// The thin and streamed variants widen all of A at once.
constexpr int64_t kThinBytes = int64_t{2} << 20;
// A smaller B does not pay for that.
constexpr int64_t kLeastThinElements = 4096;
// Streams that lie closer together confuse the prefetcher.
constexpr int64_t kLeastStreamBytes = 8192;
// The tile takes a cache line of a transposed A for each k. That is no slower than staging it, if
// they are few or lie close together.
constexpr int64_t kFewLinesOfA = 64;
constexpr int64_t kCloseLineBytes = 512;
constexpr int64_t kMostBlockSumBytes = int64_t{64} << 20;

class Chooser {
 public:
  Chooser(const GemmCall &call, const Selection &selection)
      : call_(call),
        kernel_(selection.kernel->spec),
        level_(*selection.level),
        shape_(level_.geometry),
        b_(call.b) {}

  // Whether the variant would give this call's result.
  bool can_run(GemmVariant variant) const {
    return level_.has(variant) && info(variant).can_run(facts_);
  }

  std::optional<GemmVariant> thin() const {
    if (call_.m > kThinRows || call_.n < shape_.lanes || call_.k * call_.n < kLeastThinElements)
      return {};
    for (const GemmVariant variant : {kGemmRowTurned, kGemmThinTurned, kGemmThin}) {
      if (can_run(variant)) return variant;
    }
    return {};
  }

  GemmVariant fastest() const {
    for (const GemmVariant variant :
         {kGemmPlain, kGemmBlocksRow, kGemmBlocksRowTurned, kGemmBlocks}) {
      if (can_run(variant)) return variant;
    }
    if (kernel_.quantize_a != 0) return kGemmBlocksTurned;
    if (can_run(kGemmDotForm)) return kGemmDotForm;
    if (can_run(kGemmLong)) return kGemmLong;
    if (can_run(kGemmStreamed) && has_long_panels()) return kGemmStreamed;
    const bool b_is_small = b_is_as_stored() && block_of_b_is_small();
    if (!(b_is_small && (can_run(kGemmInPlace) || can_run(kGemmInPlaceDeep)))) {
      if (const auto variant = thin()) return *variant;
    }
    if (gains_by_fetching() && can_run(kGemmInPlaceDeep)) return kGemmInPlaceDeep;
    // Widening B in registers is repeated for each tile, and staging it is not.
    const bool in_place =
        call_.packed.present() ? b_is_as_stored() || widens_b_cheaply() : b_is_small;
    if (in_place && can_run(kGemmInPlace) && is_shallow()) return kGemmInPlace;
    // Many rows pay for staging a small B, if that keeps their totals out of memory.
    const bool deep = call_.packed.present() || has_few_tiles(call_, shape_) || !is_shallow();
    if (in_place && deep && can_run(kGemmInPlaceDeep)) return kGemmInPlaceDeep;
    if (can_run(kGemmShort) && is_shallow()) return kGemmShort;
    if (can_run(kGemmShortRagged) && is_shallow()) return kGemmShortRagged;
    if (level_.has(kGemmDeep) && rows_of_a_collide()) return kGemmDeep;
    if (can_run(kGemmShallow) && is_shallow()) return kGemmShallow;
    return can_run(kGemmDeepRows) ? kGemmDeepRows : kGemmDeep;
  }

 private:
  bool reduces_several_axes() const {
    const auto is_batch_axis = [](int64_t extent) { return extent > 1; };
    return call_.reduced > 1 &&
           std::count_if(call_.a.shape, call_.a.shape + call_.batch_rank, is_batch_axis) > 1;
  }
  GemmFacts find_facts() const {
    const bool packed = call_.packed.present();
    const bool rows_serve =
        b_.column == 1 && call_.reduced == 1 && rows_serve_as_panels(kernel_, shape_, call_.n);
    const bool one_block = (call_.reduced == 1 || is_integer(kernel_.acc)) &&
                           call_.k * call_.reduced <= short_depth(kernel_, shape_);
    const bool one_tile = packed && call_.m <= shape_.tile_rows &&
                          staged_column_bytes() <= kThinBytes / shape_.tile_rows;
    const bool any_order = is_integer(kernel_.acc) || call_.spec.order == WIDEN_ORDER_ANY;
    return fact_if(call_.k != 0 && !reduces_several_axes(), kPlainSum) |
           fact_if(Strides(call_.a).column == 1, kAAlongK | kAInTiles) |
           fact_if(reads_any_a(kernel_, shape_) && has_close_lines_of_a(), kAInTiles) |
           fact_if(is_long_sum(call_), kLongFloats) | fact_if(gains_by_lanes(), kFewerThanLanes) |
           fact_if(has_whole_groups(kernel_, shape_, call_.k), kWholeGroups) |
           fact_if(!packed && b_.row == 1, kBAlongK) |
           fact_if(!packed && b_.column == 1, kBAlongN) | fact_if(packed, kBPacked) |
           fact_if(packed || rows_serve, kBInPanels) | fact_if(one_block, kFitsShort) |
           fact_if(staged_column_bytes() <= kShallowBytes, kFitsShallow) |
           fact_if(kernel_.quantize_a != 0, kQuantizesA) | fact_if(one_tile, kOneTile) |
           fact_if(fits_thin(), kThinFloats) | fact_if(call_.m == 1, kOneRow) |
           fact_if(any_order && call_.m <= kDotFormRows && call_.k >= 8 * shape_.lanes,
                   kFewInAnyOrder);
  }
  bool has_close_lines_of_a() const {
    return call_.k <= kFewLinesOfA ||
           storage_bytes(kernel_.a, llabs(Strides(call_.a).column)) <= kCloseLineBytes;
  }
  // An operand that is not contiguous along k is gathered, which only the fewest lines pay for.
  bool gains_by_lanes() const {
    const int64_t gathered =
        (Strides(call_.a).column != 1 ? call_.m : 0) + (b_.row != 1 ? call_.n : 0);
    return has_fewer_than_lanes(shape_, call_.m, call_.n) && gathered <= 4;
  }
  bool fits_thin() const {
    const int64_t depth = round_up(call_.k, kFloatBlock) * call_.reduced;
    return call_.m <= kBandRows && depth <= kThinBytes &&
           storage_bytes(kernel_.acc, depth * thin_rows(call_.m)) <= kThinBytes;
  }
  int64_t staged_column_bytes() const {
    return padded_k(call_, shape_) * std::min(call_.reduced, kThinBytes) * shape_.staged_bytes;
  }

  // Unless it is deep, a variant reads all of A again for each rectangle, so those must be wide.
  bool is_shallow() const {
    const int64_t column_bytes = staged_column_bytes();
    // A tile's rows in many batches are many short streams, which cost more to read again.
    const bool scattered = call_.reduced > 1 && is_float(kernel_.acc);
    const int64_t wide = scattered ? 512 : reads_a_in_place(kernel_, shape_) ? 128 : 256;
    const int64_t least_columns = std::min(call_.n, wide);
    return !level_.has(kGemmDeep) || (column_bytes <= kShallowBytes &&
                                      column_bytes * least_columns <= level2_cache_bytes() / 2);
  }
  // Rows that lie whole pages apart share their sets of L1. That shows in a narrow tile, whose
  // loads are mostly of A, and staging cures it if the product is wide enough to pay.
  bool rows_of_a_collide() const {
    return shape_.panel_columns * shape_.group * shape_.staged_bytes <= 64 && call_.n >= 256 &&
           reads_a_in_place(kernel_, shape_) &&
           Strides(call_.a).row * shape_.staged_bytes % 4096 == 0;
  }
  bool has_long_panels() const {
    return call_.n >= shape_.streamed_panels * shape_.panel_columns &&
           storage_bytes(kernel_.b, call_.k * shape_.panel_columns) >= kLeastStreamBytes;
  }
  // Bytes would fit in kGemmInPlace, which waits for its weights. A last block fetches nothing.
  bool gains_by_fetching() const {
    return call_.packed.present() && b_is_as_stored() && shape_.fetches_next_block != 0 &&
           has_few_tiles(call_, shape_) && call_.k / 2 >= block_length(kernel_) &&
           call_.n > kCachedWeightBytes / info(kernel_.b).bytes() / call_.k;
  }
  bool b_is_as_stored() const {
    return is_float(kernel_.acc)
               ? info(kernel_.b).bytes() == shape_.staged_bytes && kernel_.b != WIDEN_TF32
               : kernel_.b == WIDEN_I8 && shape_.staged_bytes == 1;
  }
  // Only e4m3 takes more than an instruction or two.
  bool widens_b_cheaply() const {
    return kernel_.b == WIDEN_E4M3 ? call_.m <= shape_.tile_rows : has_few_tiles(call_, shape_);
  }
  // Then a row-major matrix is as good as panels.
  bool block_of_b_is_small() const {
    return std::min<int64_t>(call_.k, block_length(kernel_)) *
               storage_bytes(kernel_.b, llabs(b_.row)) <=
           level2_cache_bytes() / (has_few_tiles(call_, shape_) ? 4 : 16);
  }

  const GemmCall &call_;
  const Spec &kernel_;
  const Level &level_;
  const Geometry &shape_;
  const Strides b_;
  const GemmFacts facts_ = find_facts();
};

}  // namespace

bool is_long_sum(const GemmCall &call) {
  return call.k >= kLeastLongSum && call.reduced == 1 && !call.packed.present() &&
         call.m <= kSmallExtent && call.n <= kSmallExtent &&
         call.batches <= kMostBlockSumBytes / block_sum_bytes(call);
}

int64_t columns_within(int64_t bytes, int64_t column_bytes, const Geometry &geometry) {
  const int64_t columns = std::min(bytes / std::max<int64_t>(column_bytes, 1), kMaxColumns);
  return std::max<int64_t>(columns / geometry.panel_columns, 1) * geometry.panel_columns;
}

std::optional<GemmVariant> choose_thin_variant(const GemmCall &call, const Selection &selection) {
  return Chooser(call, selection).thin();
}

GemmVariant choose_variant(const GemmCall &call, const Selection &selection) {
  const Chooser chooser(call, selection);
  const GemmVariant fastest = chooser.fastest();
  if (selection.tuning.variant == 0) return fastest;
  const auto tuned = static_cast<GemmVariant>(selection.tuning.variant - 1);
  // The dot form adds floats in its own order, so leaving it would change bits.
  const bool keeps_bits = fastest != kGemmDotForm || is_integer(call.spec.acc);
  return keeps_bits && chooser.can_run(tuned) ? tuned : fastest;
}

}  // namespace widen
