// The pipeline calls of one band of queries. runtime/tables/row_spec.h says what each computes.
//
// The band's keys are those that any of its rows sees, and a place counts among them. A row's
// scores lie at their places. Its weights lie side by side from its first place on, with zeros
// around them, which is the same unless the row has holes of its own.
#pragma once

#include "runtime/core/pipeline_call.h"
#include "runtime/ops/attention/plan.h"

namespace widen {

// Its steps are taken in this order. Each returns false if its workspace was too small.
class Band {
 public:
  // `memory` holds plan.band_bytes, which the steps share.
  Band(const AttentionPlan &plan, int64_t index, char *memory);

  int64_t rows() const { return heads_ * queries_; }
  int64_t keys() const { return keys_.count; }
  // Of the row that has most, and at least 1.
  int64_t blocks() const { return blocks_; }

  // Up to `count` places, from a multiple of 256.
  bool score(int64_t first, int64_t count, Workspace workspace) const;
  bool weigh(int64_t row, Workspace workspace);
  // Each row's block-th 256 keys.
  bool sum(int64_t block, Workspace workspace) const { return sum(block, 1, workspace); }
  bool finish(Workspace workspace) const;

 private:
  // Neighbouring rows whose sums of one block are taken together, over the same places.
  struct Group {
    int64_t block, top, rows;
    Indices places;
    bool is_mixed;  // some row has no weight for some place
  };
  // Of K or V.
  struct Matrix {
    const char *data;
    int64_t column, row;
  };

  Matrix matrix_of(const View &view, const Indices &places, int64_t unit,
                   Workspace &workspace) const;
  void add_prefetch(const View &view, const Indices &places, const Matrix &matrix,
                    PipelineCall &arguments) const;
  float *weights_of(int64_t row) const;
  Indices block_of(int64_t row, int64_t block) const;
  float *sums_of(int64_t row, int64_t block) const;
  char *result_of(int64_t row) const;

  bool score(const Indices &places, Workspace workspace) const;
  bool bias(int64_t row, Workspace workspace) const;
  bool sum(int64_t block, float v_scale, Workspace workspace) const;
  Group alike_from(int64_t top, int64_t block) const;
  Group group_from(int64_t top, int64_t block) const;
  Matrix weights_of(const Group &group, Workspace &workspace) const;
  bool sum(const Group &group, float v_scale, Workspace workspace) const;
  // `out` has (column, head, position), at these strides.
  bool divide(bool is_scaled, char *out, int64_t column, int64_t head, int64_t position,
              Workspace workspace) const;
  bool redo_overflows(Workspace workspace) const;

  const AttentionPlan &plan_;
  const AttentionCall &call_;
  int64_t batch_, kv_head_, head_, query_;  // of its first row
  int64_t heads_, queries_, blocks_ = 1;
  Indices keys_;
  BandRow rows_[kAttentionBandRows];
  float inverses_[kAttentionBandRows];
  float *scores_, *sums_;
};

}  // namespace widen
