// Spreads an attention's bands over threads.
#include <new>

#include "runtime/core/gpu_calls.h"
#include "runtime/core/scratch.h"
#include "runtime/ops/attention/band.h"
#include "runtime/ops/entry_points.h"
#include "runtime/reference/rows.h"
#include "runtime/system/float_mode.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

widen_status attend_by_reference(const AttentionCall &call, const Execution &execution,
                                 widen_error *error) {
  const auto task = [&](int64_t row, Workspace) {
    reference::attend(call, row / call.queries / call.heads, row / call.queries % call.heads,
                      row % call.queries);
    return true;
  };
  const int64_t rows = call.batches * call.heads * call.queries;
  const double work = static_cast<double>(rows) * static_cast<double>(call.keys);
  return execution.run(rows, execution.threads_for(work, 256), 0, task, error);
}

widen_status run_whole_bands(const AttentionPlan &plan, const Execution &execution, int32_t threads,
                             widen_error *error) {
  const auto task = [&](int64_t index, Workspace workspace) {
    Band band(plan, index, workspace.take(plan.band_bytes));
    bool fits = band.score(0, band.keys(), workspace);
    for (int64_t row = 0; row < band.rows(); ++row) fits &= band.weigh(row, workspace);
    for (int64_t block = 0; block < band.blocks(); ++block) fits &= band.sum(block, workspace);
    return fits && band.finish(workspace);
  };
  return execution.run(plan.bands, threads, plan.band_bytes + plan.workspace_bytes, task, error);
}

// Too few bands would leave threads idle, so they share each step, by blocks of keys or by rows.
widen_status run_shared_bands(const AttentionPlan &plan, const Execution &execution,
                              int32_t threads, widen_error *error) {
  Scratch scratch(execution.context());
  const int64_t own_bytes = threads * round_up(plan.workspace_bytes, kScratchAlignment);
  WIDEN_TRY(scratch.reserve(own_bytes + plan.bands * (plan.band_bytes + sizeof(Band)), error));
  char *shared = scratch.data() + own_bytes;
  auto *bands = reinterpret_cast<Band *>(shared + plan.bands * plan.band_bytes);
  int64_t blocks = 1;
  for (int64_t index = 0; index < plan.bands; ++index) {
    new (&bands[index]) Band(plan, index, shared + index * plan.band_bytes);
    blocks = std::max(blocks, divide_up(bands[index].keys(), kFloatBlock));
  }
  const Execution reserved = execution.with_scratch(scratch.data());
  const auto share = [&](int64_t parts, const auto &step) {
    const auto task = [&](int64_t index, Workspace workspace) {
      return plan.goes_by_blocks ? step(bands[index % plan.bands], index / plan.bands, workspace)
                                 : step(bands[index / parts], index % parts, workspace);
    };
    return reserved.run(plan.bands * parts, threads, plan.workspace_bytes, task, error);
  };
  WIDEN_TRY(share(blocks, [](Band &band, int64_t block, Workspace workspace) {
    return band.score(block * kFloatBlock, kFloatBlock, workspace);
  }));
  WIDEN_TRY(share(plan.heads * plan.queries, [](Band &band, int64_t row, Workspace workspace) {
    return row >= band.rows() || band.weigh(row, workspace);
  }));
  WIDEN_TRY(share(blocks, [](Band &band, int64_t block, Workspace workspace) {
    return block >= band.blocks() || band.sum(block, workspace);
  }));
  return share(1, [](Band &band, int64_t, Workspace workspace) { return band.finish(workspace); });
}

}  // namespace

widen_status attention(const Library &library, const widen_attention_args *given,
                       widen_error *error) {
  const ContractFloatMode mode;
  widen_attention_args args;
  WIDEN_TRY(read_sized(given, args, "widen_attention_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  AttentionCall call;
  call.target = execution.context().target;
  WIDEN_TRY(check_attention(args, call, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, call.target, selection, error, execution.context()));
  if (const auto *gpu = selection.gpu())
    return gpu->attention(call, selection, execution.context(), error);
  if (selection.code == nullptr || !AttentionPlan::can_take(call))
    return attend_by_reference(call, execution, error);

  selection.prefer_tuned(call.spec,
                         {call.queries, call.keys, call.heads, call.kv_heads, call.depth},
                         execution.threads());
  AttentionPlan plan(call, selection);
  WIDEN_TRY(plan.find_pipelines(selection, error));
  Scratch spans(execution.context());
  if (call.mask.present()) {
    WIDEN_TRY(spans.reserve(plan.spans.bytes(), error));
    WIDEN_TRY(plan.spans.find(spans.data(), execution, error));
  }
  // Reading K and V from memory takes about as long as multiplying them by this many rows.
  constexpr int64_t kReadingRows = 4;
  constexpr double kVectorsForAThread = 12000;
  const int64_t vectors = plan.longest * divide_up(call.depth + call.width, plan.lanes);
  int32_t threads = execution.threads_for(
      static_cast<double>(plan.bands * (plan.heads * plan.queries + kReadingRows)) *
          static_cast<double>(vectors),
      kVectorsForAThread);
  if (selection.tuning.threads != 0 && call.batches == 1) threads = selection.tuning.threads;
  // Nothing prefetches a thread's first block.
  plan.goes_by_blocks = plan.waits_for_interleaved_heads() && plan.bands == call.kv_heads &&
                        plan.longest > int64_t{2} * threads * kFloatBlock;
  if (plan.goes_by_blocks ||
      (plan.longest > kFloatBlock && plan.bands < 4 * threads && plan.bands % threads != 0))
    return run_shared_bands(plan, execution, threads, error);
  return run_whole_bands(plan, execution, threads, error);
}

}  // namespace widen
