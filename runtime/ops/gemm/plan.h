// What a GEMM call runs: a variant, the macro-tiles of its output, and their tasks.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/core/execution.h"
#include "runtime/core/gemm_call.h"
#include "runtime/core/selection.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {

// The strides of a matrix as a pipeline takes them: 1 along an axis of extent 1.
struct Strides {
  explicit Strides(const View &view)
      : row(view.shape[view.rank - 2] == 1 ? 1 : view.strides[view.rank - 2]),
        column(view.shape[view.rank - 1] == 1 ? 1 : view.strides[view.rank - 1]) {}
  int64_t row, column;
};

// A call, with the code and the threads that it has.
struct Product {
  const GemmCall &call;
  const Selection &selection;
  const Execution &execution;

  const Spec &kernel() const { return selection.kernel->spec; }
  const Geometry &geometry() const { return selection.code->geometry; }
  bool has(GemmVariant variant) const { return selection.code->has(variant); }

  // Packing pads each batch's k to whole vectors.
  int64_t padded_k() const {
    const int64_t step = geometry().lanes * geometry().step_length;  // a power of two
    return (call.k + step - 1) & -step;
  }
  // The k of which a variant holds B at once.
  int64_t depth_in_use(GemmVariant variant) const {
    const bool holds_all = finishes_each_tile(variant) || variant == kGemmStreamed;
    return holds_all ? padded_k() * call.reduced
                     : std::min<int64_t>(block_length(kernel()), padded_k());
  }
  int64_t packed_bytes(GemmVariant variant) const {
    const bool widens = variant == kGemmExact || is_for_few_rows(variant);
    return widens ? info(kernel().acc).bytes() : geometry().packed_bytes;
  }
  // What kGemmPlain keeps for one output: every block's sum, and their padding.
  int64_t plain_element_bytes() const {
    return (divide_up(call.k, block_length(kernel())) * call.reduced + 3) * 8;
  }
  // And for one row of A or column of B.
  int64_t plain_line_bytes() const { return storage_bytes(kernel().acc, call.k * call.reduced); }
  // Whether B is used so few times that fetching it counts for more than reusing it.
  bool has_few_tiles() const { return call.m <= int64_t{4} * geometry().tile_rows; }
};

struct GemmPlan {
  GemmVariant variant;
  int64_t rows, columns;  // of a macro-tile that no edge cuts
  int64_t down, across;   // macro-tiles in one matrix
  // A task takes one macro-tile, or up to `run` whole matrices of a series of evenly spaced ones.
  int64_t run, series;
  int64_t tasks;
  int32_t threads;
  // Pipelines take contiguous rows, so these pass through the workspace otherwise.
  bool copies_out, copies_c, copies_gate;
  int64_t workspace_bytes;
  bool watches;            // a task stops if the bf16 dot instruction may have flushed
  const char *rounded_a;   // with quantize-a, the rows of the task's macro-tile
  const char *block_sums;  // for kGemmTotals: [batch, block, M, N]
};

// Whether every stride that a pipeline would see fits in its 32 bits.
bool fits_pipelines(const GemmCall &call);

// Joins batches that share their B into one taller matrix, where the strides allow. A product of
// few columns, or of few rows by a B that lies along k, becomes its transpose where that is faster.
GemmVariant reshape_and_choose(GemmCall &call, const Selection &selection,
                               const Execution &execution);
GemmVariant choose_variant(const Product &product);
// Among those for few rows, if one is worth while.
std::optional<GemmVariant> choose_few_rows_variant(const Product &product);

// Of one macro-tile's pipeline.
int64_t scratch_bytes(const Product &product, const GemmPlan &plan);
GemmPlan plan_call(const Product &product, GemmVariant variant);

// Of one batch's block sums.
inline int64_t block_sum_bytes(const GemmCall &call) {
  return storage_bytes(call.spec.acc, divide_up(call.k, kFloatBlock) * call.m * call.n);
}

// Whether the sums of the call's blocks could be made apart, and all kept.
bool is_long_sum(const GemmCall &call);

}  // namespace widen
