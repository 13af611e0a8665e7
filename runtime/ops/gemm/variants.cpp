// Which pipeline a GEMM call runs: the first row of kChoices that its kernel has, that fits the
// call, and that pays.
#include <algorithm>
#include <cstdlib>

#include "runtime/ops/gemm/plan.h"

namespace widen {
namespace {

// The few-rows and streamed variants widen all of A at once.
constexpr int64_t kFewRowsBytes = int64_t{2} << 20;
// As many as the prefetcher follows.
constexpr int64_t kFewStreams = 16;

// The most vectors that an autoscheduler gives a tile.
constexpr int64_t kMostUnrolled = 16;

// What the rows ask of a call.
struct Call : Product {
  const Strides a{call.a}, b{call.b};
  const bool packed = call.packed.present();
  const bool b_along_k = !packed && b.row == 1, b_along_n = !packed && b.column == 1;
  // It has terms, and at most one axis of batches.
  const bool is_plain =
      call.k != 0 &&
      (call.reduced == 1 || std::count_if(call.a.shape, call.a.shape + call.batch_rank,
                                          [](int64_t extent) { return extent > 1; }) <= 1);
  const bool a_along_k = is_plain && a.column == 1;
  // A tile takes a cache line of a transposed A for each k. That is no slower than packing it, if
  // they are few or lie close together.
  const bool a_in_rows =
      is_plain && has_whole_steps(kernel(), geometry(), call.k) &&
      (a.column == 1 || (reads_any_a(kernel(), geometry()) &&
                         (call.k <= 64 || storage_bytes(kernel().a, llabs(a.column)) <= 512)));
  const bool is_one_block = (call.reduced == 1 || is_integer(kernel().acc)) &&
                            call.k * call.reduced <= short_depth(kernel(), geometry());

  bool has_b_in_panels(GemmVariant variant) const {
    return packed || (b_along_n && call.reduced == 1 &&
                      rows_serve_as_panels(kernel(), geometry(), variant, call.n));
  }

  int64_t column_bytes() const {
    return padded_k() * std::min(call.reduced, kFewRowsBytes) * geometry().packed_bytes;
  }
  bool has_short_columns() const { return column_bytes() <= kMostColumnBytes; }
  bool can_widen_a() const {
    const int64_t depth = round_up(call.k, kFloatBlock) * call.reduced;
    return is_plain && call.m <= kBandRows && depth <= kFewRowsBytes &&
           storage_bytes(kernel().acc, depth * padded_few_rows(call.m)) <= kFewRowsBytes;
  }
  // Then a row-major matrix is as good as panels: its rows are few, or lie close together.
  bool b_is_small() const {
    const int64_t block = std::min<int64_t>(call.k, block_length(kernel()));
    const int64_t bytes = block * storage_bytes(kernel().b, llabs(b.row));
    return b_is_as_stored() &&
           (has_few_tiles() ? block <= kFewStreams || bytes <= level2_cache_bytes() / 4
                            : bytes <= level2_cache_bytes() / 16);
  }
  bool b_is_as_stored() const {
    return is_float(kernel().acc)
               ? info(kernel().b).bytes() == geometry().packed_bytes && kernel().b != WIDEN_TF32
               : kernel().b == WIDEN_I8 && geometry().packed_bytes == 1;
  }
};

bool always(const Call & /*call*/) {
  return true;
}

// Its lanes add in an order of their own.
bool fits_dot_form(const Call &it) {
  return it.a_along_k && it.b_along_k && it.call.m <= kDotFormRows &&
         it.call.k >= 8 * it.geometry().lanes &&
         (is_integer(it.kernel().acc) || it.call.spec.order == WIDEN_ORDER_ANY);
}

bool fits_in_place(const Call &it) {
  return it.a_in_rows && it.has_b_in_panels(kGemmInPlace) && it.is_one_block;
}

bool fits_in_place_by_blocks(const Call &it) {
  return it.a_in_rows && it.has_b_in_panels(kGemmInPlaceKBlocked);
}

bool fits_streamed(const Call &it) {
  const int64_t rows = it.geometry().tile_rows;
  return it.a_along_k && it.a_in_rows && it.packed && it.call.m <= rows &&
         it.column_bytes() <= kFewRowsBytes / rows;
}

// An operand that is not contiguous along k is gathered, which only the fewest lines pay for.
bool lanes_would_idle(const Call &it) {
  const int64_t gathered = (it.a.column != 1 ? it.call.m : 0) + (it.b.row != 1 ? it.call.n : 0);
  return has_fewer_than_lanes(it.geometry(), it.call.m, it.call.n) && gathered <= 4;
}

// Streams that lie closer together confuse the prefetcher.
bool has_long_panels(const Call &it) {
  const Geometry &tile = it.geometry();
  return it.call.n >= tile.streamed_panels * tile.panel_columns &&
         storage_bytes(it.kernel().b, it.call.k * tile.panel_columns) >= 8192;
}

// A smaller B does not pay for widening A.
bool has_few_rows(const Call &it) {
  return it.call.m <= kMostFewRows && it.call.n >= it.geometry().lanes &&
         it.call.k * it.call.n >= 4096;
}

bool streaming_b_pays(const Call &it) {
  const GemmVariant rival =
      it.has(kGemmInPlace) && it.is_one_block ? kGemmInPlace : kGemmInPlaceKBlocked;
  // Packing so short a B costs less than the passes over the totals.
  const bool is_short =
      it.b_along_n && it.call.k <= it.call.m && it.has(kGemmShort) && it.a_in_rows;
  return has_few_rows(it) && !is_short &&
         !(it.has(rival) && it.a_in_rows && it.has_b_in_panels(rival) && it.b_is_small());
}

// Widening B in registers is repeated for each tile, and packing it is not. Only e4m3 takes more
// than an instruction or two.
bool packing_b_does_not_pay(const Call &it) {
  if (!it.packed) return it.b_is_small();
  return it.b_is_as_stored() ||
         (it.kernel().b == WIDEN_E4M3 ? it.call.m <= it.geometry().tile_rows : it.has_few_tiles());
}

// A short variant reads all of A again for each macro-tile, so those must be wide.
bool wide_b_fits_l2(const Call &it) {
  const int64_t wide = reads_a_in_place(it.kernel(), it.geometry()) ? 128 : 256;
  return !it.has(kGemmKBlocked) ||
         (it.has_short_columns() &&
          it.column_bytes() * std::min(it.call.n, wide) <= level2_cache_bytes() / 2);
}

// Bytes have long blocks, and with large weights only the k-blocked variant fetches the next one.
bool one_block_in_place_pays(const Call &it) {
  const bool waits = it.packed && it.b_is_as_stored() && it.geometry().fetches_next_block != 0 &&
                     it.has(kGemmInPlaceKBlocked) && it.has_few_tiles() &&
                     it.call.k / 2 >= block_length(it.kernel()) &&
                     it.call.n > kCachedWeightBytes / info(it.kernel().b).bytes() / it.call.k;
  return !waits && packing_b_does_not_pay(it) && wide_b_fits_l2(it);
}

// Rows that lie whole pages apart share their sets of L1. That shows in a narrow tile, whose loads
// are mostly of A, and packing cures it if the product is wide enough to pay.
bool rows_of_a_do_not_collide(const Call &it) {
  const Geometry &tile = it.geometry();
  return tile.panel_columns * tile.step_length * tile.packed_bytes > 64 || it.call.n < 256 ||
         !reads_a_in_place(it.kernel(), tile) || it.a.row * tile.packed_bytes % 4096 != 0;
}

// They pay for packing all of B, after which A is read in whole rows, and no total leaves L1.
bool has_many_rows(const Call &it) {
  return !it.packed && !it.is_one_block && !it.has_few_tiles() && wide_b_fits_l2(it) &&
         rows_of_a_do_not_collide(it);
}

int64_t totals_scratch(const Product &it, const GemmPlan &plan) {
  return storage_bytes(it.kernel().acc, plan.rows * plan.columns);
}

// One block of a panel's records, and their scales.
int64_t record_scratch(const Product &it) {
  return is_block(it.kernel().b) ? it.geometry().panel_columns * 2 * kFloatBlock : 0;
}

// Also a block's sums, and one row of A as bytes.
int64_t blocks_scratch(const Product &it, const GemmPlan &plan) {
  return totals_scratch(it, plan) + record_scratch(it) + it.call.k +
         storage_bytes(it.kernel().acc, plan.rows * it.geometry().panel_columns);
}

// The widened A, the sums of a block, the totals, and B's zero points.
int64_t few_rows_scratch(const Product &it, const GemmPlan &plan) {
  const int64_t rows = std::max<int64_t>(std::min(plan.rows, it.call.m),
                                         plan.variant == kGemmFewRowsTransposed ? 2 : 1);
  const int64_t columns = plan.columns + kFewRowsStripColumns;
  const int64_t sums = plan.variant == kGemmFewRows ? kFewRowsSumStride : kFewRowsStripColumns;
  return storage_bytes(it.kernel().acc,
                       padded_few_rows(rows) * round_up(it.call.k, kFloatBlock) * it.call.reduced +
                           round_up(rows, kMostFewRows) * (sums + columns) + columns);
}

// The packed operands, the totals, three vectors along n, and the sums behind the zero points.
int64_t tiled_scratch(const Product &it, const GemmPlan &plan) {
  const GemmVariant variant = plan.variant;
  const int64_t lines = (takes_any_call(variant) ? kBandRows : it.geometry().tile_rows) +
                        (packs_b(variant) ? plan.columns : 0);
  const int64_t depth = it.depth_in_use(variant);
  const bool by_block = !finishes_each_tile(variant) && variant != kGemmStreamed;
  const int64_t blocks =
      by_block ? 1 : divide_up(it.call.k, block_length(it.kernel())) * it.call.reduced;
  const int64_t sums = is_integer(it.kernel().acc) ? blocks * lines + plan.columns : 0;
  return depth * lines * it.packed_bytes(variant) + record_scratch(it) +
         (finishes_each_tile(variant) ? 0 : totals_scratch(it, plan)) +
         (3 * plan.columns + sums) * 8;
}

// Every block's sums and both operands, all padded to a register tile that only it knows.
int64_t plain_scratch(const Product &it, const GemmPlan &plan) {
  const int64_t rows = plan.rows + kMostUnrolled;
  const int64_t columns = plan.columns + kMostUnrolled * 16;
  return rows * columns * it.plain_element_bytes() + (rows + columns) * it.plain_line_bytes();
}

struct Choice {
  GemmVariant variant;
  bool (*fits)(const Call &);  // it would give the call's result
  bool (*pays)(const Call &);  // it beats the later rows
  int64_t (*scratch)(const Product &, const GemmPlan &);
};

#define WIDEN_IF(condition) [](const Call &it) { return condition; }

// clang-format off
constexpr Choice kChoices[] = {
    // variant                 it fits if                                                    it pays if                scratch
    {kGemmPlain,               always,                                                       always,                   plain_scratch},
    {kGemmBlocksRow,           WIDEN_IF(it.call.m == 1 && it.packed),                        always,                   blocks_scratch},
    {kGemmBlocksRowTransposed, WIDEN_IF(it.call.m == 1),                                     always,                   blocks_scratch},
    {kGemmBlocks,              WIDEN_IF(it.packed),                                          always,                   blocks_scratch},
    {kGemmBlocksTransposed,    always,                                                       always,                   blocks_scratch},
    {kGemmDotForm,             fits_dot_form,                                                always,                   tiled_scratch},
    {kGemmLong,                WIDEN_IF(is_long_sum(it.call)),                               lanes_would_idle,         totals_scratch},
    {kGemmStreamed,            fits_streamed,                                                has_long_panels,          tiled_scratch},
    {kGemmOneRowTransposed,    WIDEN_IF(it.b_along_k && it.can_widen_a() && it.call.m == 1), streaming_b_pays,         few_rows_scratch},
    {kGemmFewRowsTransposed,   WIDEN_IF(it.b_along_k && it.can_widen_a()),                   streaming_b_pays,         few_rows_scratch},
    {kGemmFewRows,             WIDEN_IF(it.b_along_n && it.can_widen_a()),                   streaming_b_pays,         few_rows_scratch},
    {kGemmInPlace,             fits_in_place,                                                one_block_in_place_pays,  tiled_scratch},
    {kGemmWholeK,              WIDEN_IF(it.a_in_rows && it.has_short_columns()),             has_many_rows,            tiled_scratch},
    {kGemmInPlaceKBlocked,     fits_in_place_by_blocks,                                      packing_b_does_not_pay,   tiled_scratch},
    {kGemmShort,               WIDEN_IF(it.a_in_rows && it.is_one_block),                    wide_b_fits_l2,           tiled_scratch},
    {kGemmShortRagged,         WIDEN_IF(it.a_along_k && it.is_one_block),                    wide_b_fits_l2,           tiled_scratch},
    {kGemmKBlockedRows,        WIDEN_IF(it.a_in_rows),                                       rows_of_a_do_not_collide, tiled_scratch},
    {kGemmKBlocked,            always,                                                       always,                   tiled_scratch},
    // These run only after another.
    {kGemmExact,               nullptr,                                                      nullptr,                  tiled_scratch},
    {kGemmTotals,              nullptr,                                                      nullptr,                  totals_scratch},
};
// clang-format on

#undef WIDEN_IF

template <typename Accept>
std::optional<GemmVariant> first_that_fits(const Call &call, const Accept &accept) {
  for (const Choice &row : kChoices) {
    if (row.fits != nullptr && call.has(row.variant) && row.fits(call) && accept(row))
      return row.variant;
  }
  return {};
}

}  // namespace

GemmVariant choose_variant(const Product &product) {
  const Call call{product};
  const GemmVariant fastest = first_that_fits(call, [&](const Choice &row) {
                                return row.pays(call);
                              }).value_or(kGemmKBlocked);
  const int32_t tuned = product.selection.tuning.variant - 1;
  // The dot form adds floats in its own order, so leaving it would change bits.
  if (tuned < 0 || (fastest == kGemmDotForm && is_float(product.call.spec.acc))) return fastest;
  return first_that_fits(call, [&](const Choice &row) { return row.variant == tuned; })
      .value_or(fastest);
}

std::optional<GemmVariant> choose_few_rows_variant(const Product &product) {
  const Call call{product};
  return first_that_fits(
      call, [&](const Choice &row) { return is_for_few_rows(row.variant) && has_few_rows(call); });
}

int64_t scratch_bytes(const Product &product, const GemmPlan &plan) {
  const auto is_own = [&](const Choice &row) { return row.variant == plan.variant; };
  return std::find_if(std::begin(kChoices), std::end(kChoices), is_own)->scratch(product, plan);
}

}  // namespace widen
