#include "runtime/ops/attention/band.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/magnitudes.h"
#include "runtime/tables/headroom.h"

namespace widen {
namespace {

constexpr int kLineBytes = 64;

bool is_finite(widen_type type, const void *row, int64_t count, int64_t stride = 1) {
  return !any_reaches(type, row, count, stride, static_cast<int64_t>(info(type).infinity_code()));
}

}  // namespace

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
  BandRow *row = rows_;
  for (int64_t query = query_; query < query_ + queries_; ++query) {
    for (int64_t head = head_; head < head_ + heads_; ++head, ++row) {
      row->span = plan.spans.of(batch_, head, query);
      row->mask = call_.mask.present() ? element_of(call_.mask, batch_, head, query) : nullptr;
      blocks_ = std::max(blocks_, divide_up(row->span.count, kFloatBlock));
    }
  }
  scores_ = reinterpret_cast<float *>(memory);
  sums_ = scores_ + plan.row_room * plan.row_stride;
  keys_ = join_keys(call_.mask, rows_, rows(), reinterpret_cast<int32_t *>(sums_of(0, blocks_)),
                    plan.longest);
}

// A run of keys is read where it lies, if there is enough to make whole units of them. Others are
// gathered, and filled up with zeros.
Band::Matrix Band::matrix_of(const View &view, const Indices &places, int64_t unit,
                             Workspace &workspace) const {
  const HeadStrides strides(view);
  const int64_t first = keys_[places.first];
  const char *from = element_of(view, batch_, kv_head_, first);
  const int64_t padded = round_up(places.count, unit);
  if (keys_[places.end() - 1] - first == places.count - 1 &&
      first + padded <= call_.keys_of(batch_))
    return {from, strides.column, strides.row};
  const int64_t width = view.shape[view.rank - 1];
  const int bytes = info(view.type).bytes();
  char *gathered = workspace.take(padded * width * bytes);
  std::fill(gathered + places.count * width * bytes, gathered + padded * width * bytes, 0);
  for (int64_t at = 0; at < places.count; ++at) {
    const char *line = from + (keys_[places[at]] - first) * strides.row * bytes;
    char *to = gathered + at * width * bytes;
    if (strides.column == 1) {
      memcpy(to, line, width * bytes);
    } else {
      copy_matrix(line, 0, strides.column, to, 0, 1, 1, width, bytes);
    }
  }
  return {gathered, 1, width};
}

// Going by blocks, each band asks for its share of the next one, for all the heads, so that memory
// is read in order. The first of V follows the last of K.
void Band::add_prefetch(const View &view, const Indices &places, const Matrix &matrix,
                        PipelineCall &arguments) const {
  const int bytes = info(view.type).bytes();
  const bool is_dense = matrix.row == view.shape[view.rank - 1];
  int64_t ahead = kKeysAhead * matrix.row * bytes;
  if (plan_.goes_by_blocks) {
    const bool is_last = places.end() >= keys();
    const View &next = is_last ? call_.v : view;
    const char *block = element_of(next, batch_, 0, keys_[is_last ? 0 : places.end()]);
    const int64_t share = storage_bytes(next.type, kFloatBlock * next.shape[next.rank - 1]);
    ahead = static_cast<int64_t>(reinterpret_cast<uintptr_t>(block) + kv_head_ * share -
                                 reinterpret_cast<uintptr_t>(matrix.data));
    // No earlier block asks for the first.
    if (&view == &call_.k && places.first == 0 && kv_head_ == 0) {
      const char *first = element_of(view, batch_, 0, keys_.first);
      const int64_t all = places.count * HeadStrides(view).row * bytes;
      for (int64_t at = 0; at < all; at += kLineBytes) __builtin_prefetch(first + at, 0, 2);
    }
  }
  arguments.scalar(ahead);
  arguments.scalar(is_dense || plan_.goes_by_blocks);
}

float *Band::weights_of(int64_t row) const {
  return scores_ + row * plan_.row_stride + rows_[row].places.first;
}

Indices Band::block_of(int64_t row, int64_t block) const {
  return rows_[row].places.part(block * kFloatBlock, kFloatBlock);
}

float *Band::sums_of(int64_t row, int64_t block) const {
  return sums_ + (block * plan_.row_room + row) * plan_.column_room;
}

char *Band::result_of(int64_t row) const {
  return element_of(call_.out, batch_, head_ + row % heads_, query_ + row / heads_);
}

// A run goes at once, but for a last tile that would pass the cache's end. The rest goes a block at
// a time.
bool Band::score(int64_t first, int64_t count, Workspace workspace) const {
  const Indices own = keys_.part(first, count);
  const int64_t unit = plan_.scores.tile_columns;
  const int64_t in_place = own.is_run() ? (call_.keys_of(batch_) - own.first) / unit * unit : 0;
  const Indices places{0, static_cast<int32_t>(first + own.count)};
  int64_t taken = in_place > 0 ? in_place : kFloatBlock;
  for (; first < places.count && own.count > 0; first += taken, taken = kFloatBlock) {
    if (!score(places.part(first, taken), workspace)) return false;
  }
  return true;
}

bool Band::score(const Indices &places, Workspace workspace) const {
  const AttentionPlan::Product &product = plan_.scores;
  const int64_t padded = round_up(places.count, product.tile_columns);
  const HeadStrides q(call_.q);
  const Matrix k = matrix_of(call_.k, places, product.tile_columns, workspace);
  PipelineCall arguments(workspace);
  arguments.buffer(element_of(call_.q, batch_, head_, query_),
                   {{call_.depth, q.column}, {heads_, q.head}, {queries_, q.row}});
  arguments.buffer(k.data, {{call_.depth, k.column}, {padded, k.row}});
  add_prefetch(call_.k, places, k, arguments);
  arguments.scalar(reads_words(call_.k.type, call_.depth, k.column));
  arguments.scalar(call_.scale);
  arguments.buffer(scores_ + places.first,
                   {{padded, 1}, {round_up(rows(), product.tile_rows), plan_.row_stride}});
  return arguments.run(product.pipeline);
}

bool Band::bias(int64_t row, Workspace workspace) const {
  const auto &[span, mask, places] = rows_[row];
  const char *added = nullptr;
  if (span.adds) {
    const int bytes = info(call_.mask.type).bytes();
    const int64_t step = HeadStrides(call_.mask).column * bytes;
    added = mask + span.first * step;
    if (step != bytes || span.has_holes()) {
      char *gathered = workspace.take(int64_t{span.count} * bytes);
      for (int64_t at = 0; at < span.count; ++at) {
        const char *element = mask + keys_[places[at]] * step;
        bytes == 2 ? memcpy(gathered + 2 * at, element, 2) : memcpy(gathered + 4 * at, element, 4);
      }
      added = gathered;
    }
  }
  PipelineCall arguments(workspace);
  arguments.buffer(weights_of(row), {{span.count, 1}});
  if (is_float(plan_.kernel.mask)) {
    arguments.buffer(added, {{span.count, 1}});
    arguments.scalar(span.adds);
  }
  if (plan_.kernel.softcap != 0) {
    arguments.scalar(call_.softcap);
    arguments.scalar(call_.softcap != 0);
  }
  arguments.buffer(weights_of(row), {{span.count, 1}});
  return arguments.run(plan_.biases);
}

bool Band::weigh(int64_t row, Workspace workspace) {
  const Indices &places = rows_[row].places;
  float *scores = scores_ + row * plan_.row_stride;
  float *own = weights_of(row);
  for (int64_t at = 0; places.list != nullptr && at < places.count; ++at)
    own[at] = scores[places[at]];
  const int64_t padded = round_up(places.count, exp_width(static_cast<int>(plan_.lanes)));
  std::fill(scores, own, 0);
  std::fill(own + std::min<int64_t>(padded, keys() - places.first), scores + keys(), 0);
  inverses_[row] = 0;
  if (places.count == 0) return true;

  if ((rows_[row].span.adds || call_.softcap != 0) && !bias(row, workspace)) return false;
  std::fill(own + places.count, own + padded, -INFINITY);
  PipelineCall arguments(workspace);
  arguments.buffer(own, {{padded, 1}});
  arguments.scalar(call_.sink_of(batch_, head_ + row % heads_));
  arguments.buffer(own, {{padded, 1}});
  arguments.buffer(&inverses_[row], {});
  return arguments.run(plan_.weights);
}

Band::Group Band::alike_from(int64_t top, int64_t block) const {
  Group group{block, top, 1, block_of(top, block), false};
  while (top + group.rows < rows() && rows_[top + group.rows].places == rows_[top].places)
    ++group.rows;
  return group;
}

// Rows whose blocks lie near each other share the run of places that covers them.
Band::Group Band::group_from(int64_t top, int64_t block) const {
  const Group alike = alike_from(top, block);
  Group group{block, top, 0, {}, false};
  int32_t fewest = INT32_MAX;
  for (; top + group.rows < rows(); ++group.rows) {
    const Indices own = block_of(top + group.rows, block);
    Indices &hull = group.places;
    if (own.count > 0) {
      const int32_t first = hull.count > 0 ? std::min(hull.first, own.first) : own.first;
      const int32_t end = std::max(hull.end(), own.end());
      if (end - first > kMostSummedKeys) break;
      hull = {first, end - first};
    }
    fewest = std::min(fewest, own.count);
  }
  group.is_mixed = fewest < group.places.count;
  return group.rows > alike.rows ? group : alike;
}

// One for each of the group's places. They are copied only if others lie among them.
Band::Matrix Band::weights_of(const Group &group, Workspace &workspace) const {
  const int64_t skipped = group.block * kFloatBlock;
  const auto matrix = [](const float *first, int64_t stride) {
    return Matrix{reinterpret_cast<const char *>(first), 1, stride};
  };
  if (group.places == block_of(group.top, group.block) && group.places.list != nullptr)
    return matrix(weights_of(group.top) + skipped, plan_.row_stride);
  const Indices &hull = group.places;
  bool is_in_place = true;
  for (int64_t row = group.top; row < group.top + group.rows; ++row) {
    const Indices &all = rows_[row].places;
    const int32_t within = std::min(all.end(), hull.end()) - std::max(all.first, hull.first);
    is_in_place &= all.list == nullptr && std::max(within, 0) == block_of(row, group.block).count;
  }
  if (is_in_place)
    return matrix(scores_ + group.top * plan_.row_stride + hull.first, plan_.row_stride);

  auto *spread = reinterpret_cast<float *>(workspace.take(4 * group.rows * hull.count));
  std::fill_n(spread, group.rows * hull.count, 0);
  for (int64_t at = 0; at < group.rows; ++at) {
    const Indices own = block_of(group.top + at, group.block);
    if (own.count == 0) continue;
    const float *from = weights_of(group.top + at) + skipped;
    float *to = spread + at * hull.count;
    if (own.is_run()) {
      std::copy_n(from, own.count, to + (own.first - hull.first));
    } else {
      for (int64_t each = 0; each < own.count; ++each) to[own[each] - hull.first] = from[each];
    }
  }
  return matrix(spread, hull.count);
}

// Its last tile spoils the sums of the next rows, so groups must be taken from the top down.
bool Band::sum(const Group &group, float v_scale, Workspace workspace) const {
  float *sums = sums_of(group.top, group.block);
  const int64_t count = group.places.count;
  if (count == 0) {
    std::fill_n(sums, group.rows * plan_.column_room, 0);
    return true;
  }
  const AttentionPlan::Product &product = v_scale == 1 ? plan_.sums : plan_.scaled_sums;
  const Matrix weights = weights_of(group, workspace);
  const Matrix v = matrix_of(call_.v, group.places, 1, workspace);
  PipelineCall arguments(workspace);
  arguments.buffer(weights.data, {{count, 1}, {group.rows, weights.row}});
  arguments.buffer(v.data, {{call_.width, v.column}, {count, v.row}});
  add_prefetch(call_.v, group.places, v, arguments);
  arguments.scalar(v_scale);
  arguments.buffer(sums, {{round_up(call_.width, product.tile_columns), 1},
                          {round_up(group.rows, product.tile_rows), plan_.column_room}});
  return arguments.run(product.pipeline);
}

bool Band::sum(int64_t block, float v_scale, Workspace workspace) const {
  for (int64_t top = 0; top < rows();) {
    const Group group = group_from(top, block);
    if (!sum(group, v_scale, workspace)) return false;
    const int64_t end = top + group.rows;
    // A key that one row sees may hold NaN in V. Its product by 0 spoils every row, so the first
    // tells. Then each takes only its own keys.
    if (!group.is_mixed || is_finite(WIDEN_F32, sums_of(top, block), call_.width)) top = end;
    while (top < end) {
      const Group alike = alike_from(top, block);
      if (!sum(alike, v_scale, workspace)) return false;
      top += alike.rows;
    }
  }
  return true;
}

bool Band::divide(bool is_scaled, char *out, int64_t column, int64_t head, int64_t position,
                  Workspace workspace) const {
  PipelineCall arguments(workspace);
  arguments.buffer(sums_, {{plan_.column_room, 1},
                           {rows(), plan_.column_room},
                           {blocks_, plan_.row_room * plan_.column_room}});
  arguments.buffer(inverses_, {{rows(), 1}});
  arguments.scalar(is_scaled);
  arguments.scalar(static_cast<int32_t>(heads_));
  arguments.buffer(out, {{call_.width, column}, {heads_, head}, {queries_, position}});
  return arguments.run(plan_.quotients);
}

bool Band::finish(Workspace workspace) const {
  const HeadStrides out(call_.out);
  if (!divide(false, result_of(0), out.column, out.head, out.row, workspace)) return false;
  for (int64_t row = 0; sum_may_overflow(call_.v.type, WIDEN_F32) && row < rows(); ++row) {
    if (!is_finite(call_.out.type, result_of(row), call_.width, out.column))
      return redo_overflows(workspace);
  }
  return true;
}

bool Band::redo_overflows(Workspace workspace) const {
  const widen_type type = call_.out.type;
  const int64_t bytes = info(type).bytes();
  const int64_t width = call_.width;
  for (int64_t block = 0; block < blocks_; ++block) {
    if (!sum(block, kHeadroom, workspace)) return false;
  }
  char *redone = workspace.take(rows() * width * bytes);
  if (!divide(true, redone, 1, width, heads_ * width, workspace)) return false;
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
