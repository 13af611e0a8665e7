// An attention whose arguments have been checked.
#pragma once

#include "runtime/core/view.h"
#include "runtime/tables/spec.h"

namespace widen {

struct AttentionCall {
  Spec spec;
  // All are broadcast to the batches of out. key_lengths has those axes alone, and sinks [H, 1, 1].
  View q, k, v, out, mask, key_lengths, sinks;
  int64_t batches, heads, kv_heads, queries, keys, depth, width;  // the last six: H, G, M, L, D, E
  float scale, softcap;  // the second is 0 if there is none
  bool causal;
  widen_target target = WIDEN_TARGET_HOST;  // checking follows the tensors' device

  // The batch's own L.
  int64_t keys_of(int64_t batch) const;
  // -infinity if there is none.
  float sink_of(int64_t batch, int64_t head) const;
  // What the mask adds to a score. It is -infinity for a hidden key.
  float added_to(int64_t batch, int64_t head, int64_t query, int64_t key) const;
  // How many of the batch's keys lie within the causal edge of a query. It may be negative.
  int64_t keys_seen(int64_t batch, int64_t query) const {
    return keys_of(batch) - (causal ? queries - 1 - query : 0);
  }
};

// Of a view with three axes after its batches.
inline char *element_of(const View &view, int64_t batch, int64_t head, int64_t row,
                        int64_t column = 0) {
  const int64_t *strides = view.strides + view.rank - 3;
  return view.at(view.offset_of(batch, view.rank - 3) + head * strides[0] + row * strides[1] +
                 column * strides[2]);
}

widen_status check_attention(const widen_attention_args &args, AttentionCall &call,
                             widen_error *error);

}  // namespace widen
