// A band here is the heads that share a KV head, at some positions. Several KV heads' bands go
// through the kernels together, with their weights in a temporary.
#include "runtime/ops/gpu.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime/gpu/session.h"
#include "runtime/tables/headroom.h"
#include "runtime/tables/row_spec.h"

namespace widen::gpu {
namespace {

// In that temporary, unless one position of one KV head has more.
constexpr int64_t kMostWeights = 1 << 24;

class Bands {
 public:
  Bands(const AttentionCall &call, Session &session) : call_(call), session_(session) {}

  widen_status run() {
    Tensor results;
    WIDEN_TRY(session_.output(call_.out, results));
    whole_[kAttended] = results;
    int slot = kQueries;
    for (const View *view : {&call_.q, &call_.k, &call_.v, &call_.mask, &call_.sinks})
      WIDEN_TRY(session_.input(*view, whole_[slot++]));
    const int axes = count_kv_heads();
    const int64_t kv_heads = axes > 0 ? whole_[kAttended].shape[axes - 1] : 1;
    const int64_t one_position = heads_ * row_length_;
    const int64_t positions = std::clamp<int64_t>(kMostWeights / one_position, 1, call_.queries);
    const int64_t together =
        std::clamp<int64_t>(kMostWeights / one_position / positions, 1, kv_heads);
    WIDEN_TRY(reserve(together, heads_ * positions, row_length_, launch_.tensors[kBandWeights]));
    WIDEN_TRY(reserve(together, heads_ * positions, 2, launch_.tensors[kInverses]));
    if (call_.mask.present()) {
      WIDEN_TRY(reserve(together, heads_ * positions, row_length_ + kVisibleHead,
                        launch_.tensors[kVisibleKeys], WIDEN_I32));
    }

    for (int64_t outer = 0; outer < call_.batches * call_.kv_heads / kv_heads; ++outer) {
      for (int64_t kv_head = 0; kv_head < kv_heads; kv_head += together) {
        for (int64_t first = 0; first < call_.queries; first += positions) {
          take(outer * kv_heads + kv_head, std::min(together, kv_heads - kv_head), first);
          WIDEN_TRY(
              attend(call_.keys_seen(outer, first), std::min(positions, call_.queries - first)));
        }
      }
    }
    return session_.finish(call_.out, results);
  }

 private:
  static bool has_heads(int slot) { return slot != kKeys && slot != kValues; }

  // Makes each tensor's heads its kv_heads, and joins those to the batches that share their length.
  // Returns how many axes number the KV heads.
  int count_kv_heads() {
    const int axis = call_.out.rank - 3;
    for (int slot = 0; slot <= kSinks; ++slot) {
      Tensor &tensor = whole_[slot];
      if (!tensor.present() || !has_heads(slot)) continue;
      launch_.arguments.head_strides[slot] = tensor.strides[axis];
      tensor.shape[axis] = call_.kv_heads;
      tensor.strides[axis] *= heads_;
    }
    return call_.key_lengths.present() ? axis + 1 : merge_axes(whole_, kSinks + 1, axis + 1);
  }

  widen_status reserve(int64_t kv_heads, int64_t rows, int64_t length, Tensor &tensor,
                       widen_type type = WIDEN_F32) {
    return session_.temporary(
        {nullptr, type, 3, {kv_heads, rows, length}, {rows * length, length, 1}}, tensor);
  }

  void take(int64_t kv_head, int64_t kv_heads, int64_t position) {
    for (int slot = 0; slot <= kSinks; ++slot) {
      const Tensor &whole = whole_[slot];
      if (whole.begin == nullptr) continue;
      const int axes = whole.rank - 2;
      const int64_t *strides = whole.strides + axes;
      char *data =
          whole.at(whole.offset_of(kv_head, axes) + (has_heads(slot) ? position * strides[0] : 0));
      launch_.tensors[slot] = {
          {data, whole.type, 3, {}, {axes > 0 ? strides[-1] : 0, strides[0], strides[1]}},
          whole.begin,
          whole.end};
    }
    for (Tensor &tensor : launch_.tensors) tensor.shape[0] = kv_heads;
  }

  Runs runs(int slot, int k_axis, int64_t depth, int64_t lines) const {
    const Tensor &tensor = launch_.tensors[slot];
    if (tensor.begin == nullptr) return kNoRuns;
    const View operand = with_axis(tensor, heads_, launch_.arguments.head_strides[slot]);
    return runs_of(operand, k_axis, depth, 3 - k_axis, lines);
  }

  widen_status attend(int64_t first_seen, int64_t positions) {
    Arguments &arguments = launch_.arguments;
    const int64_t rows = heads_ * positions;
    const int few = rows <= kFewRowsLimit ? 1 : 0;
    arguments.heads = heads_;
    arguments.first_seen = std::max(first_seen, -positions);
    arguments.keys = std::max<int64_t>(first_seen + (call_.causal ? positions - 1 : 0), 0);
    arguments.count = call_.depth;
    memcpy(&arguments.scale, &call_.scale, sizeof(call_.scale));
    memcpy(&arguments.alpha, &call_.softcap, sizeof(call_.softcap));
    arguments.extents[1] = rows;
    const auto launch = [&](int variant, int64_t columns, Runs a, Runs b) {
      launch_.variant = variant;
      launch_.inner = 2;
      arguments.extents[0] = columns;
      arguments.runs[0] = a;
      arguments.runs[1] = b;
      return session_.launch(launch_);
    };
    // A band's rows are not evenly spaced, so Q has no runs across them.
    WIDEN_TRY(launch(kScores + few, arguments.keys, runs(kQueries, 2, call_.depth, 1),
                     runs(kKeys, 2, call_.depth, call_.keys)));
    if (call_.mask.present()) WIDEN_TRY(launch(kFindingKeys, 1, kNoRuns, kNoRuns));
    WIDEN_TRY(launch(kWeights, 1, kNoRuns, kNoRuns));
    const auto sum = [&](float v_scale) {
      memcpy(&arguments.scale, &v_scale, sizeof(v_scale));
      return launch(kSums + few, call_.width, kRunsAlongK,
                    runs(kValues, 1, call_.keys, call_.width));
    };
    WIDEN_TRY(sum(1));
    if (sum_may_overflow(call_.v.type, WIDEN_F32)) WIDEN_TRY(sum(kHeadroom));
    return call_.mask.present() ? launch(kGatheredSums, call_.width, kNoRuns, kNoRuns) : WIDEN_OK;
  }

  const AttentionCall &call_;
  Session &session_;
  const int64_t heads_ = call_.heads / call_.kv_heads;
  const int64_t row_length_ = round_up(std::max<int64_t>(call_.keys, 1), kRun);
  Tensor whole_[kSinks + 1];
  Launch launch_;
};

}  // namespace

widen_status run_attention(const AttentionCall &call, const Selection &selection,
                           const widen_context &context, widen_error *error) {
  const int64_t longest = std::max({call.keys, call.depth, call.heads});
  if (longest > kLongestRow) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE,
                "one of H, L and D is %" PRId64 ", and a GPU takes %d; use a CPU", longest,
                kLongestRow);
  }
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  // A product takes a turn for each k, and fewer than that for the rest.
  WIDEN_TRY(session.check_loop_turns(1.6 * static_cast<double>(std::max(call.keys, call.depth))));
  return Bands(call, session).run();
}

}  // namespace widen::gpu
