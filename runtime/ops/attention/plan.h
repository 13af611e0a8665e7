// How an attention is cut into bands, and which pipelines they run.
#pragma once

#include "runtime/core/selection.h"
#include "runtime/ops/attention/visible.h"
#include "runtime/tables/row_spec.h"

namespace widen {

// Of a view's last three axes.
struct HeadStrides {
  explicit HeadStrides(const View &view)
      : head(view.strides[view.rank - 3]),
        row(view.strides[view.rank - 2]),
        column(view.shape[view.rank - 1] > 1 ? view.strides[view.rank - 1] : 1) {}
  int64_t head, row, column;
};

struct AttentionPlan {
  AttentionPlan(const AttentionCall &whole, const Selection &selection);
  // Whether every stride and extent fits the pipelines.
  static bool can_take(const AttentionCall &call);
  // Whether few rows wait for a cache that has heads inside positions.
  bool waits_for_interleaved_heads() const;
  widen_status find_pipelines(const Selection &selection, widen_error *error);

  const AttentionCall &call;
  const Spec &kernel;
  const int64_t lanes;
  Spans spans{call};
  int64_t longest = 0;          // L of any batch
  int64_t heads, queries;       // in a band, at most
  int64_t across, down, bands;  // in the heads that share a KV head, in their positions, and in all
  int64_t row_stride, row_room;  // of a band's scores
  int64_t column_room;           // of its blocks' sums
  int64_t band_bytes, workspace_bytes;

  // The cache has heads inside positions, and all bands take a block of keys before the next.
  bool goes_by_blocks = false;

  struct Product {
    AttentionVariant variant;
    int64_t tile_rows, tile_columns;
    Pipeline pipeline = nullptr;
  } scores{}, sums{}, scaled_sums{};
  Pipeline biases = nullptr, weights = nullptr, quotients = nullptr;
};

}  // namespace widen
