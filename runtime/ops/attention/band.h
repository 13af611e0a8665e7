// The pipeline calls of one band of queries. runtime/tables/row_spec.h says what each computes.
#pragma once

#include "runtime/core/attention_call.h"
#include "runtime/core/execution.h"
#include "runtime/core/selection.h"
#include "runtime/tables/row_spec.h"

namespace widen {

// How a call is cut into bands, and what they run.
struct AttentionPlan {
  AttentionPlan(const AttentionCall &whole, const Selection &selection);
  // Whether every stride and extent fits the pipelines.
  static bool can_take(const AttentionCall &call);
  widen_status find_pipelines(const Selection &selection, widen_error *error);

  const AttentionCall &call;
  const bool takes_mask;
  const int64_t lanes;
  int64_t longest = 0;          // L of any batch
  int64_t heads, queries;       // in a band, at most
  int64_t across, down, bands;  // in the heads that share a KV head, in their positions, and in all
  int64_t row_stride, row_room;  // of a band's scores
  int64_t column_room;           // of its blocks' sums
  int64_t tile_columns, band_bytes, workspace_bytes;

  struct Product {
    AttentionVariant variant;
    int64_t tile_rows;
    Pipeline pipeline = nullptr;
  } scores{}, sums{}, skipping_sums{};
  Pipeline weights = nullptr, quotients = nullptr;
};

// Its steps are taken in this order. Each returns false if its workspace was too small.
class Band {
 public:
  // `memory` holds plan.band_bytes, which the steps share.
  Band(const AttentionPlan &plan, int64_t index, char *memory);

  int64_t rows() const { return heads_ * queries_; }
  // That any of its queries may see.
  int64_t keys() const { return keys_; }

  // These two take up to `count` keys, from the start of a block.
  bool score(int64_t first, int64_t count, Workspace workspace) const;
  bool weigh(Workspace workspace) const { return weigh(0, heads_, queries_, workspace); }
  bool weigh_row(int64_t row, Workspace workspace) const { return weigh(row, 1, 1, workspace); }
  bool sum(int64_t first, int64_t count, Workspace workspace) const;
  bool finish(Workspace workspace) const;

 private:
  bool weigh(int64_t row, int64_t heads, int64_t queries, Workspace workspace) const;
  float *sums_of(int64_t key) const;
  bool run_sums(const AttentionPlan::Product &product, int64_t first, int64_t count,
                Workspace workspace, float v_scale = 1) const;
  // `out` has (column, head, position), at these strides.
  bool divide(bool is_scaled, char *out, int64_t column, int64_t head, int64_t position,
              Workspace workspace) const;
  int64_t count_hidden(int64_t first, int64_t count) const;
  char *result_of(int64_t row) const;
  bool may_have_overflowed() const;
  bool redo_overflows(Workspace workspace) const;

  const AttentionPlan &plan_;
  const AttentionCall &call_;
  int64_t batch_, kv_head_, head_, query_;  // of its first row
  int64_t heads_, queries_, keys_;
  float *scores_, *sums_;
};

}  // namespace widen
