#include "runtime/ops/attention/band.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "runtime/core/pipeline_call.h"
#include "runtime/reference/rows.h"
#include "runtime/tables/headroom.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {
namespace {

// Long rows of scores make a band lower, down to one tile.
constexpr int64_t kMostScoreBytes = int64_t{4} << 20;
// Multiples of every tile's.
constexpr int64_t kRowUnit = 12;
constexpr int64_t kColumnUnit = 64;

// Of a view's last three axes.
struct HeadStrides {
  explicit HeadStrides(const View &view)
      : head(view.strides[view.rank - 3]),
        row(view.strides[view.rank - 2]),
        column(view.shape[view.rank - 1] > 1 ? view.strides[view.rank - 1] : 1) {}
  int64_t head, row, column;
};

// Whether an element's magnitude, as a code, is from `low` to `high`.
template <typename Bits>
bool has_code_within(const char *row, int64_t count, int64_t stride, Bits low, Bits high) {
  Bits found = 0;
  const auto take = [&](int64_t at) {
    Bits bits = 0;
    memcpy(&bits, row + at * static_cast<int64_t>(sizeof(Bits)), sizeof(Bits));
    const Bits magnitude = bits & std::numeric_limits<Bits>::max();
    found |= -static_cast<Bits>(magnitude >= low) & -static_cast<Bits>(magnitude <= high);
  };
  // The compiler makes vectors of so fixed a loop.
  constexpr int64_t kRun = 16;
  int64_t done = 0;
  for (; stride == 1 && done + kRun <= count; done += kRun) {
    for (int64_t at = 0; at < kRun; ++at) take(done + at);
  }
  for (; done < count; ++done) take(done * stride);
  return found != 0;
}

bool has_code_within(widen_type type, const void *row, int64_t count, int64_t stride, uint64_t low,
                     uint64_t high) {
  const auto *bytes = static_cast<const char *>(row);
  return info(type).bytes() == 4 ? has_code_within<int32_t>(bytes, count, stride, low, high)
                                 : has_code_within<int16_t>(bytes, count, stride, low, high);
}

bool is_finite(widen_type type, const void *row, int64_t count, int64_t stride = 1) {
  return !has_code_within(type, row, count, stride, info(type).infinity_code(),
                          info(type).nan_code());
}

}  // namespace

bool AttentionPlan::can_take(const AttentionCall &call) {
  constexpr int64_t kWidest = 1 << 16;
  const auto fits = [](const View *view) {
    return !view->present() ||
           std::all_of(view->strides + view->rank - 3, view->strides + view->rank,
                       [](int64_t stride) { return fits_stride(4 * stride); });
  };
  const auto views = {&call.q, &call.k, &call.v, &call.mask, &call.out};
  return call.depth > 0 && call.depth <= kWidest && call.width <= kWidest && call.keys > 0 &&
         call.keys <= kLongestRow && std::all_of(views.begin(), views.end(), fits);
}

AttentionPlan::AttentionPlan(const AttentionCall &whole, const Selection &selection)
    : call(whole),
      takes_mask(selection.kernel->spec.mask != 0),
      lanes(selection.code->geometry.lanes) {
  for (int64_t batch = 0; batch < (call.key_lengths.present() ? call.batches : 1); ++batch)
    longest = std::max(longest, call.keys_of(batch));
  // The excess spreads the rows over the sets of L1.
  row_stride = round_up(longest, kColumnUnit) + kRadix;
  const int64_t most_rows = std::clamp<int64_t>(
      kMostScoreBytes / (4 * row_stride) / kRowUnit * kRowUnit, kRowUnit, kAttentionBandRows);
  const int64_t sharing = call.heads / call.kv_heads;
  across = divide_up(sharing, most_rows);
  heads = divide_up(sharing, across);
  queries = std::min(most_rows / heads, call.queries);
  down = divide_up(call.queries, queries);
  bands = call.batches * call.kv_heads * across * down;

  row_room = round_up(heads * queries, kRowUnit);
  column_room = round_up(call.width, kColumnUnit);
  band_bytes = 4 * row_room * (row_stride + divide_up(longest, kFloatBlock) * column_room);
  const int64_t packed =
      std::max({(row_room + kColumnUnit) * round_up(call.depth, kRadix), row_stride,
                std::clamp<int64_t>(longest, kRowUnit, kFloatBlock) * column_room + column_room});
  workspace_bytes = 4 * (packed + row_room * column_room) + 16 * kScratchAlignment;

  const Geometry &tile = selection.code->geometry;
  tile_columns = tile.panel_columns;
  const bool is_few = heads * queries <= 2 * kFewRows;
  scores = is_few && reads_words(call.k.type, call.depth, HeadStrides(call.k).column)
               ? Product{kFewScores, kFewRows}
               : Product{kScores, tile.tile_rows};
  sums = is_few && HeadStrides(call.v).column == 1 && call.width % lanes == 0 &&
                 call.width <= kFewColumns
             ? Product{kFewSums, kFewRows}
             : Product{kSums, tile.tile_rows};
  skipping_sums = {sums.variant == kSums ? kSkippingSums : kFewSkippingSums, sums.tile_rows};
}

widen_status AttentionPlan::find_pipelines(const Selection &selection, widen_error *error) {
  for (Product *each : {&scores, &sums, &skipping_sums})
    WIDEN_TRY(selection.pipeline(each->variant, each->pipeline, error));
  WIDEN_TRY(selection.pipeline(kWeights, weights, error));
  return selection.pipeline(kQuotients, quotients, error);
}

// The last queries come first. Behind a causal edge, they have the most work.
Band::Band(const AttentionPlan &plan, int64_t index, char *memory) : plan_(plan), call_(plan.call) {
  query_ = (plan.down - 1 - index % plan.down) * plan.queries;
  index /= plan.down;
  const int64_t sharing = call_.heads / call_.kv_heads;
  const int64_t among_sharers = index % plan.across * plan.heads;
  kv_head_ = index / plan.across % call_.kv_heads;
  batch_ = index / plan.across / call_.kv_heads;
  head_ = kv_head_ * sharing + among_sharers;
  heads_ = std::min(plan.heads, sharing - among_sharers);
  queries_ = std::min(plan.queries, call_.queries - query_);
  keys_ = std::max<int64_t>(call_.keys_seen(batch_, query_ + queries_ - 1), 0);
  scores_ = reinterpret_cast<float *>(memory);
  sums_ = scores_ + plan.row_room * plan.row_stride;
}

bool Band::score(int64_t first, int64_t count, Workspace workspace) const {
  count = std::min(count, keys_ - first);
  if (count <= 0) return true;
  const HeadStrides q(call_.q);
  const HeadStrides k(call_.k);
  PipelineCall arguments(workspace);
  arguments.buffer(element_of(call_.q, batch_, head_, query_),
                   {{call_.depth, q.column}, {heads_, q.head}, {queries_, q.row}});
  arguments.buffer(element_of(call_.k, batch_, kv_head_, first),
                   {{call_.depth, k.column}, {count, k.row}});
  arguments.scalar(reads_words(call_.k.type, call_.depth, k.column));
  arguments.buffer(scores_ + first, {{round_up(count, plan_.tile_columns), 1},
                                     {round_up(rows(), plan_.scores.tile_rows), plan_.row_stride}});
  return arguments.run(plan_.scores.pipeline);
}

bool Band::weigh(int64_t row, int64_t heads, int64_t queries, Workspace workspace) const {
  if (keys_ == 0 || row >= rows()) return true;
  const int64_t query = query_ + row / heads_;
  float *first = scores_ + row * plan_.row_stride;
  PipelineCall arguments(workspace);
  arguments.buffer(first, {{keys_, 1}, {heads * queries, plan_.row_stride}});
  if (call_.mask.present()) {
    const HeadStrides mask(call_.mask);
    arguments.buffer(element_of(call_.mask, batch_, head_ + row % heads_, query),
                     {{keys_, mask.column}, {heads, mask.head}, {queries, mask.row}});
  } else if (plan_.takes_mask) {
    arguments.buffer(nullptr, {{keys_, 0}, {heads, 0}, {queries, 0}});
  }
  if (plan_.takes_mask) arguments.scalar(call_.mask.present());
  arguments.scalar(call_.scale);
  arguments.scalar(call_.causal);
  arguments.scalar(static_cast<int32_t>(call_.keys_seen(batch_, query)));
  arguments.scalar(static_cast<int32_t>(heads));
  arguments.buffer(first,
                   {{round_up(keys_, 4 * plan_.lanes), 1}, {heads * queries, plan_.row_stride}});
  return arguments.run(plan_.weights);
}

bool Band::sum(int64_t first, int64_t count, Workspace workspace) const {
  count = std::min(count, keys_ - first);
  if (count <= 0) return true;
  if (!run_sums(plan_.sums, first, count, workspace)) return false;
  // A hidden key's V may hold anything. Its product by 0 spoils every row, so the first tells.
  for (int64_t key = first; key < first + count; key += kFloatBlock) {
    if (is_finite(WIDEN_F32, sums_of(key), call_.width)) continue;
    const int64_t in_block = std::min<int64_t>(kFloatBlock, keys_ - key);
    const int64_t hidden = count_hidden(key, in_block);
    if (hidden == rows() * in_block) {
      std::fill_n(sums_of(key), rows() * plan_.column_room, 0);
    } else if (hidden > 0 && !run_sums(plan_.skipping_sums, key, in_block, workspace)) {
      return false;
    }
  }
  return true;
}

int64_t Band::count_hidden(int64_t first, int64_t count) const {
  constexpr uint32_t kMinusZero = 1U << 31;
  int32_t hidden = 0;
  for (int64_t row = 0; row < rows(); ++row) {
    uint32_t weights[kFloatBlock] = {};
    memcpy(weights, scores_ + row * plan_.row_stride + first, count * sizeof(float));
    for (const uint32_t weight : weights) hidden += weight == kMinusZero ? 1 : 0;
  }
  return hidden;
}

float *Band::sums_of(int64_t key) const {
  return sums_ + key / kFloatBlock * plan_.row_room * plan_.column_room;
}

bool Band::run_sums(const AttentionPlan::Product &product, int64_t first, int64_t count,
                    Workspace workspace, float v_scale) const {
  const HeadStrides v(call_.v);
  PipelineCall arguments(workspace);
  arguments.buffer(scores_ + first, {{count, 1}, {rows(), plan_.row_stride}});
  arguments.buffer(element_of(call_.v, batch_, kv_head_, first),
                   {{call_.width, v.column}, {count, v.row}});
  if (product.variant >= kSkippingSums) arguments.scalar(v_scale);
  arguments.buffer(sums_of(first),
                   {{round_up(call_.width, plan_.tile_columns), 1},
                    {round_up(rows(), product.tile_rows), plan_.column_room},
                    {divide_up(count, kFloatBlock), plan_.row_room * plan_.column_room}});
  return arguments.run(product.pipeline);
}

bool Band::divide(bool is_scaled, char *out, int64_t column, int64_t head, int64_t position,
                  Workspace workspace) const {
  PipelineCall arguments(workspace);
  arguments.buffer(scores_, {{keys_, 1}, {rows(), plan_.row_stride}});
  arguments.scalar(is_scaled);
  arguments.buffer(sums_, {{plan_.column_room, 1},
                           {rows(), plan_.column_room},
                           {divide_up(keys_, kFloatBlock), plan_.row_room * plan_.column_room}});
  arguments.scalar(static_cast<int32_t>(heads_));
  arguments.buffer(out, {{call_.width, column}, {heads_, head}, {queries_, position}});
  return arguments.run(plan_.quotients);
}

bool Band::finish(Workspace workspace) const {
  for (int64_t row = 0; keys_ == 0 && row < rows(); ++row)
    reference::attend(call_, batch_, head_ + row % heads_, query_ + row / heads_);
  if (keys_ == 0) return true;
  const HeadStrides out(call_.out);
  return divide(false, result_of(0), out.column, out.head, out.row, workspace) &&
         (!may_have_overflowed() || redo_overflows(workspace));
}

char *Band::result_of(int64_t row) const {
  return element_of(call_.out, batch_, head_ + row % heads_, query_ + row / heads_);
}

// Only a huge V overflows a sum. Any other NaN or infinity is the right result already.
bool Band::may_have_overflowed() const {
  if (!sum_may_overflow(call_.v.type, WIDEN_F32)) return false;
  const int64_t step = HeadStrides(call_.out).column;
  int64_t row = 0;
  while (row < rows() && is_finite(call_.out.type, result_of(row), call_.width, step)) ++row;
  const TypeInfo &type = info(call_.v.type);
  const uint64_t least = (type.exponent_bias() + kLeastHugeExponent) << type.fraction_bits();
  const HeadStrides v(call_.v);
  const char *first = element_of(call_.v, batch_, kv_head_, 0);
  for (int64_t key = 0; row < rows() && key < keys_; ++key) {
    if (has_code_within(type.type, first + key * v.row * type.bytes(), call_.width, v.column, least,
                        type.largest_code()))
      return true;
  }
  return false;
}

bool Band::redo_overflows(Workspace workspace) const {
  const widen_type type = call_.out.type;
  const int64_t bytes = info(type).bytes();
  const int64_t width = call_.width;
  char *redone = workspace.take(rows() * width * bytes);
  if (!run_sums(plan_.skipping_sums, 0, keys_, workspace, kHeadroom) ||
      !divide(true, redone, 1, width, heads_ * width, workspace)) {
    return false;
  }
  const int64_t step = HeadStrides(call_.out).column * bytes;
  for (int64_t row = 0; row < rows(); ++row) {
    char *result = result_of(row);
    for (int64_t column = 0; column < width; ++column, result += step, redone += bytes) {
      if (!is_finite(type, result, 1)) memcpy(result, redone, bytes);
    }
  }
  return true;
}

}  // namespace widen
