#include <algorithm>
#include <cstring>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/scratch.h"
#include "runtime/ops/gemm/run.h"

namespace widen {
namespace {

// More of A is rounded in several turns.
constexpr int64_t kMostRoundedBytes = int64_t{8} << 20;
// Rows that are read side by side.
constexpr int64_t kTaskRows = 8;
// Elements whose rounding pays for waking a thread.
constexpr double kThreadGrain = 16384;

// A band is the rows of one macro-tile. They are counted through all the batches.
bool round_rows(const GemmCall &call, const GemmPlan &plan, int64_t group_bytes, Pipeline pipeline,
                int64_t band, int64_t first_row, char *rounded, Workspace workspace) {
  const int64_t top = band % plan.down * plan.rows + first_row;
  const int64_t room = std::min(kTaskRows, plan.rows - first_row);
  const int64_t rows = std::clamp<int64_t>(call.m - top, 0, room);
  // The last tile is multiplied whole, and stray bits could be slow subnormals.
  for (int64_t group = 0; rows < room && group < call.k / kGroupLength; ++group) {
    memset(rounded + (group * plan.rows + first_row + rows) * group_bytes, 0,
           (room - rows) * group_bytes);
  }
  if (rows == 0) return true;
  const Strides a(call.a);
  const int64_t words = group_bytes / 4;
  PipelineCall arguments(workspace);
  arguments.buffer(call.a.at(call.a.offset_of(band / plan.down, call.batch_rank) + top * a.row),
                   {{call.k, a.column}, {rows, a.row}});
  arguments.buffer(rounded + first_row * group_bytes,
                   {{words, 1}, {rows, words}, {call.k / kGroupLength, plan.rows * words}});
  return arguments.run(pipeline);
}

}  // namespace

widen_status run_quantized(const Product &product, const GemmPlan &plan, widen_error *error) {
  const GemmCall &call = product.call;
  const Execution &execution = product.execution;
  Pipeline round = nullptr;
  Pipeline multiply = nullptr;
  WIDEN_TRY(product.selection.pipeline(kGemmRoundA, round, error));
  WIDEN_TRY(product.selection.pipeline(plan.variant, multiply, error));

  const int64_t group_bytes = product.geometry().packed_bytes;
  const int64_t band_bytes =
      round_up(plan.rows * (call.k / kGroupLength) * group_bytes, kScratchAlignment);
  const int64_t bands = call.batches * plan.down;
  const int64_t bands_at_once = std::min(
      bands, std::max(kMostRoundedBytes / (band_bytes + 1), divide_up(plan.threads, plan.across)));
  // A later turn may not be refused, so one reservation serves them all.
  Scratch scratch(execution.context());
  WIDEN_TRY(scratch.reserve(
      bands_at_once * band_bytes + plan.threads * round_up(plan.workspace_bytes, kScratchAlignment),
      error));
  const Execution reserved = execution.with_scratch(scratch.data() + bands_at_once * band_bytes);

  for (int64_t first = 0; first < bands; first += bands_at_once) {
    const int64_t count = std::min(bands_at_once, bands - first);
    const int64_t shares = call.k > 0 ? divide_up(plan.rows, kTaskRows) : 0;
    const auto rounding = [&](int64_t task, Workspace workspace) {
      return round_rows(call, plan, group_bytes, round, first + task / shares,
                        task % shares * kTaskRows, scratch.data() + task / shares * band_bytes,
                        workspace);
    };
    const auto elements = static_cast<double>(count * plan.rows * call.k);
    WIDEN_TRY(reserved.run(count * shares, execution.threads_for(elements, kThreadGrain), 0,
                           rounding, error));
    const auto multiplying = [&](int64_t task, Workspace workspace) {
      GemmPlan own = plan;
      own.rounded_a = scratch.data() + task / plan.across * band_bytes;
      return run_task(product, own, multiply, first * plan.across + task, workspace) ==
             TaskEnd::kDone;
    };
    WIDEN_TRY(
        reserved.run(count * plan.across, plan.threads, plan.workspace_bytes, multiplying, error));
  }
  return WIDEN_OK;
}

}  // namespace widen
