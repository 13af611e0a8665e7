#include "runtime/ops/attention/plan.h"

#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/tables/headroom.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {
namespace {

// Long rows of scores make a band lower, down to one tile.
constexpr int64_t kMostScoreBytes = int64_t{4} << 20;
constexpr int64_t kMostPositions = 48;
// Multiples of every tile's.
constexpr int64_t kRowUnit = 12;
constexpr int64_t kColumnUnit = 64;

}  // namespace

bool AttentionPlan::can_take(const AttentionCall &call) {
  constexpr int64_t kWidest = 1 << 16;
  const auto fits = [](const View *view) {
    return std::all_of(view->strides + view->rank - 3, view->strides + view->rank,
                       [](int64_t stride) { return fits_stride(4 * stride); });
  };
  const auto views = {&call.q, &call.k, &call.v, &call.out};
  return call.depth > 0 && call.depth <= kWidest && call.width <= kWidest && call.keys > 0 &&
         call.keys <= kLongestRow && std::all_of(views.begin(), views.end(), fits);
}

AttentionPlan::AttentionPlan(const AttentionCall &whole, const Selection &selection)
    : call(whole), kernel(selection.kernel->spec), lanes(selection.code->geometry.lanes) {
  for (int64_t batch = 0; batch < (call.key_lengths.present() ? call.batches : 1); ++batch)
    longest = std::max(longest, call.keys_of(batch));
  // A row is padded from wherever it starts. The last term spreads the rows over the sets of L1.
  row_stride = round_up(longest, kColumnUnit) + kColumnUnit + kRadix;
  const int64_t tuned_rows = selection.tuning.rows;
  const int64_t most_rows = std::min<int64_t>(
      std::max(kMostScoreBytes / (4 * row_stride) / kRowUnit * kRowUnit, kRowUnit),
      tuned_rows != 0 ? tuned_rows : kAttentionBandRows);
  const int64_t sharing = call.heads / call.kv_heads;
  across = divide_up(sharing, most_rows);
  heads = divide_up(sharing, across);
  // The more positions a band has, the more of its keys lie past a row's edges.
  queries = std::min({most_rows / heads, std::max(tuned_rows, kMostPositions), call.queries});
  down = divide_up(call.queries, queries);
  bands = call.batches * call.kv_heads * across * down;

  const Geometry &tile = selection.code->geometry;
  const int64_t rows = heads * queries;
  // A tile of sums may start at any row.
  row_room = rows + tile.tile_rows;
  column_room = round_up(call.width, kColumnUnit);
  const int64_t blocks = std::max<int64_t>(divide_up(longest, kFloatBlock), 1);
  const int64_t lists = call.mask.present() ? (rows + 1) * longest : 0;
  band_bytes =
      round_up(4 * (row_room * (row_stride + blocks * column_room) + lists), kScratchAlignment);
  // Each step may gather its operands, and then pack them.
  const int64_t summed = std::min<int64_t>(round_up(longest, kRadix), kMostSummedKeys);
  const int64_t gathers = call.mask.present() ? 1 : 0;
  const int64_t most =
      std::max({(row_room + 3 * kColumnUnit + gathers * kFloatBlock) * round_up(call.depth, kRadix),
                gathers * longest, summed * (column_room + gathers * (column_room + rows))});
  workspace_bytes = 4 * (most + row_room * column_room) + 16 * kScratchAlignment;

  const auto product = [&](AttentionVariant variant) {
    const AttentionStep step(variant, tile);
    return Product{variant, step.rows, step.columns};
  };
  scores = product(kScores);
  sums = scaled_sums = product(kSums);
  // Up to two tiles of the few.
  const int64_t height = rows <= 4 ? rows : divide_up(rows, 2);
  const auto *few = std::find_if(std::begin(kFewRowVariants), std::end(kFewRowVariants),
                                 [&](const FewRows &each) { return each.rows >= height; });
  if (few == std::end(kFewRowVariants)) return;
  if (reads_words(call.k.type, call.depth, HeadStrides(call.k).column) && call.depth <= kFloatBlock)
    scores = product(few->scores);
  if (HeadStrides(call.v).column == 1 && call.width % lanes == 0 && call.width <= kFewColumns)
    sums = product(few->sums);
}

bool AttentionPlan::waits_for_interleaved_heads() const {
  const auto interleaves = [this](const View &view, int64_t width) {
    const HeadStrides strides(view);
    return strides.column == 1 && strides.head == width && strides.row == call.kv_heads * width;
  };
  return scores.variant != kScores && interleaves(call.k, call.depth) &&
         interleaves(call.v, call.width);
}

widen_status AttentionPlan::find_pipelines(const Selection &selection, widen_error *error) {
  for (Product *each : {&scores, &sums})
    WIDEN_TRY(selection.pipeline(each->variant, each->pipeline, error));
  if (sum_may_overflow(call.v.type, WIDEN_F32))
    WIDEN_TRY(selection.pipeline(kSums, scaled_sums.pipeline, error));
  if (has_biases(call.spec)) WIDEN_TRY(selection.pipeline(kBiases, biases, error));
  WIDEN_TRY(selection.pipeline(kWeights, weights, error));
  return selection.pipeline(kQuotients, quotients, error);
}

}  // namespace widen
