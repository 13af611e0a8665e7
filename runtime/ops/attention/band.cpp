#include "runtime/ops/attention/band.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/pipeline_call.h"
#include "runtime/reference/convert.h"
#include "runtime/reference/rows.h"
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

template <typename Bits>
bool holds_nan(const char *row, int64_t count, int64_t stride, const TypeInfo &type) {
  Bits largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    Bits bits = 0;
    memcpy(&bits, row + i * stride * static_cast<int64_t>(sizeof(Bits)), sizeof(Bits));
    largest = std::max<Bits>(largest, bits & type.nan_code());
  }
  return largest > type.infinity_code();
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
      lanes(selection.level->geometry.lanes) {
  for (int64_t batch = 0; batch < (call.key_lengths.present() ? call.batches : 1); ++batch)
    longest = std::max(longest, call.keys_of(batch));
  // The excess spreads the rows over the sets of L1.
  row_stride = round_up(longest, kColumnUnit) + kRadix;
  const int64_t most_rows = std::clamp<int64_t>(
      kMostScoreBytes / (4 * row_stride) / kRowUnit * kRowUnit, kRowUnit, kAttentionBandRows);
  const int64_t sharing = call.heads / call.groups;
  across = divide_up(sharing, most_rows);
  heads = divide_up(sharing, across);
  queries = std::min(most_rows / heads, call.queries);
  down = divide_up(call.queries, queries);
  bands = call.batches * call.groups * across * down;

  row_room = round_up(heads * queries, kRowUnit);
  column_room = round_up(call.width, kColumnUnit);
  band_bytes = 4 * row_room * (row_stride + divide_up(longest, kFloatBlock) * column_room);
  const int64_t staged =
      std::max({(row_room + kColumnUnit) * round_up(call.depth, kRadix), row_stride,
                std::clamp<int64_t>(longest, kRowUnit, kFloatBlock) * column_room + column_room});
  const int64_t copied = call.mask.present() ? std::min<int64_t>(longest, kFloatBlock) : 0;
  workspace_bytes = 4 * (staged + copied * call.width) + 16 * kScratchAlignment;

  const Geometry &tile = selection.level->geometry;
  tile_columns = tile.panel_columns;
  const bool is_few = heads * queries <= 2 * kFewRows;
  scores = is_few && reads_words(call.k.type, call.depth, HeadStrides(call.k).column)
               ? Product{kFewScores, kFewRows}
               : Product{kScores, tile.tile_rows};
  blend = is_few && HeadStrides(call.v).column == 1 && call.width % lanes == 0 &&
                  call.width <= kFewColumns
              ? Product{kFewBlend, kFewRows}
              : Product{kBlend, tile.tile_rows};
}

widen_status AttentionPlan::find_pipelines(const Selection &selection, widen_error *error) {
  WIDEN_TRY(selection.pipeline(scores.variant, scores.pipeline, error));
  WIDEN_TRY(selection.pipeline(kWeights, weights, error));
  WIDEN_TRY(selection.pipeline(blend.variant, blend.pipeline, error));
  return selection.pipeline(kQuotients, quotients, error);
}

// The last queries come first. Behind a causal edge, they have the most work.
Band::Band(const AttentionPlan &plan, int64_t index, char *memory) : plan_(plan), call_(plan.call) {
  query_ = (plan.down - 1 - index % plan.down) * plan.queries;
  index /= plan.down;
  const int64_t sharing = call_.heads / call_.groups;
  const int64_t in_group = index % plan.across * plan.heads;
  group_ = index / plan.across % call_.groups;
  batch_ = index / plan.across / call_.groups;
  head_ = group_ * sharing + in_group;
  heads_ = std::min(plan.heads, sharing - in_group);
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
  arguments.buffer(element_of(call_.k, batch_, group_, first),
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

bool Band::blend(int64_t first, int64_t count, Workspace workspace) const {
  count = std::min(count, keys_ - first);
  if (count <= 0) return true;
  const HeadStrides v(call_.v);
  if (!blend_from(element_of(call_.v, batch_, group_, first), v.row, v.column, first, count,
                  workspace)) {
    return false;
  }
  // A cache may hold anything behind its mask. A NaN there spoils every row, so the first tells.
  for (int64_t key = first; call_.mask.present() && key < first + count; key += kFloatBlock) {
    const auto *sums = reinterpret_cast<const char *>(sums_of(key));
    if (holds_nan<uint32_t>(sums, call_.width, 1, info(WIDEN_F32)) &&
        !blend_unmasked(key, std::min<int64_t>(kFloatBlock, keys_ - key), workspace)) {
      return false;
    }
  }
  return true;
}

float *Band::sums_of(int64_t key) const {
  return sums_ + key / kFloatBlock * plan_.row_room * plan_.column_room;
}

bool Band::blend_from(const char *v, int64_t row_stride, int64_t column_stride, int64_t first,
                      int64_t count, Workspace workspace) const {
  PipelineCall arguments(workspace);
  arguments.buffer(scores_ + first, {{count, 1}, {rows(), plan_.row_stride}});
  arguments.buffer(v, {{call_.width, column_stride}, {count, row_stride}});
  arguments.buffer(sums_of(first),
                   {{round_up(call_.width, plan_.tile_columns), 1},
                    {round_up(rows(), plan_.blend.tile_rows), plan_.column_room},
                    {divide_up(count, kFloatBlock), plan_.row_room * plan_.column_room}});
  return arguments.run(plan_.blend.pipeline);
}

// From a copy of one block of V, with zeros for the keys that the mask hides from every row.
bool Band::blend_unmasked(int64_t first, int64_t count, Workspace workspace) const {
  const int64_t size = info(call_.v.type).bytes();
  const int64_t stride = HeadStrides(call_.v).column * size;
  char *copy = workspace.take(count * call_.width * size);
  memset(copy, 0, count * call_.width * size);
  for (int64_t key = 0; key < count; ++key) {
    if (is_masked(first + key)) continue;
    const char *from = element_of(call_.v, batch_, group_, first + key);
    for (int64_t column = 0; column < call_.width; ++column)
      memcpy(copy + (key * call_.width + column) * size, from + column * stride, size);
  }
  return blend_from(copy, call_.width, 1, first, count, workspace);
}

bool Band::is_masked(int64_t key) const {
  for (int64_t row = 0; row < rows(); ++row) {
    const char *added =
        element_of(call_.mask, batch_, head_ + row % heads_, query_ + row / heads_, key);
    if (reference::load_double(call_.mask.type, added) != -INFINITY) return false;
  }
  return true;
}

bool Band::finish(Workspace workspace) const {
  if (keys_ > 0) {
    const HeadStrides out(call_.out);
    PipelineCall arguments(workspace);
    arguments.buffer(scores_, {{keys_, 1}, {rows(), plan_.row_stride}});
    arguments.buffer(sums_, {{plan_.column_room, 1},
                             {rows(), plan_.column_room},
                             {divide_up(keys_, kFloatBlock), plan_.row_room * plan_.column_room}});
    arguments.scalar(static_cast<int32_t>(heads_));
    arguments.buffer(element_of(call_.out, batch_, head_, query_),
                     {{call_.width, out.column}, {heads_, out.head}, {queries_, out.row}});
    if (!arguments.run(plan_.quotients)) return false;
  }
  mend();
  return true;
}

// The pipelines multiply a hidden key's V by 0, and divide by 0 if no key is seen. Where either
// matters it gives NaN, so the reference looks at those rows again.
void Band::mend() const {
  const TypeInfo &type = info(call_.out.type);
  const auto is_spoiled = type.bytes() == 4 ? holds_nan<uint32_t> : holds_nan<uint16_t>;
  const int64_t stride = HeadStrides(call_.out).column;
  for (int64_t query = query_; query < query_ + queries_; ++query) {
    if (keys_ > 0 && !call_.mask.present() && call_.keys_seen(batch_, query) == keys_) continue;
    for (int64_t head = head_; head < head_ + heads_; ++head) {
      if (keys_ == 0 ||
          is_spoiled(element_of(call_.out, batch_, head, query), call_.width, stride, type))
        reference::attend(call_, batch_, head, query);
    }
  }
}

}  // namespace widen
