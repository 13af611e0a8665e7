#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/core/scratch.h"
#include "runtime/ops/gemm/run.h"

namespace widen {
namespace {

// Elements of A and B whose reading pays for waking a thread.
constexpr double kThreadGrain = 32768;
constexpr int64_t kSharesPerThread = 4;
constexpr int64_t kMostBlockSumBytes = int64_t{64} << 20;

int32_t threads_for(const GemmCall &call, const Execution &execution) {
  return execution.threads_for(
      static_cast<double>(call.batches * (call.m + call.n)) * static_cast<double>(call.k),
      kThreadGrain);
}

widen_status sum_in_lanes(const Product &product, char *sums, widen_error *error) {
  const GemmCall &call = product.call;
  const Execution &execution = product.execution;
  Pipeline pipeline = nullptr;
  WIDEN_TRY(product.selection.pipeline(kGemmLong, pipeline, error));
  const int32_t threads = threads_for(call, execution);
  // The pipeline is fastest on whole stretches, which have a block for each lane.
  const int64_t stretch = product.geometry().lanes * int64_t{kFloatBlock};
  const int64_t wanted = threads == 1 ? 1 : divide_up(kSharesPerThread * threads, call.batches);
  const int64_t share = round_up(divide_up(call.k, wanted), stretch);
  const int64_t shares = divide_up(call.k, share);
  const int64_t area = call.m * call.n;
  const Strides a(call.a);
  const Strides b(call.b);
  const auto run = [&](int64_t batch, int64_t first, int64_t count, Workspace workspace) {
    if (count == 0) return true;
    PipelineCall arguments(workspace);
    arguments.buffer(call.a.at(call.a.offset_of(batch, call.batch_rank) + first * a.column),
                     {{count, a.column}, {call.m, a.row}});
    arguments.buffer(call.b.at(call.b.offset_of(batch, call.batch_rank) + first * b.row),
                     {{call.n, b.column}, {count, b.row}});
    arguments.buffer(sums + batch * block_sum_bytes(call) +
                         storage_bytes(call.spec.acc, first / kFloatBlock * area),
                     {{call.n, 1}, {call.m, call.n}, {divide_up(count, kFloatBlock), area}});
    return arguments.run(pipeline);
  };
  const auto task = [&](int64_t index, Workspace workspace) {
    const int64_t first = index % shares * share;
    const int64_t count = std::min(share, call.k - first);
    const int64_t rest = count % stretch;
    return run(index / shares, first, count - rest, workspace) &&
           run(index / shares, first + count - rest, rest, workspace);
  };
  const int64_t vectors = area + (call.m + call.n) * kLongRun + 8;
  return execution.run(call.batches * shares, threads, vectors * kScratchAlignment, task, error);
}

// `count` blocks of `depth`, from `first`, as the batches of a product with no epilogue.
GemmCall as_batches(const GemmCall &whole, int64_t first, int64_t count, int64_t depth,
                    char *sums) {
  const Strides a(whole.a);
  const Strides b(whole.b);
  const int64_t m = whole.m;
  const int64_t n = whole.n;
  GemmCall call{};
  call.spec.acc = whole.spec.acc;
  call.m = m;
  call.n = n;
  call.k = depth;
  call.batch_rank = 1;
  call.batches = count;
  call.reduced = 1;
  call.a = {whole.a.at(first * kFloatBlock * a.column),
            whole.a.type,
            3,
            {count, m, depth},
            {kFloatBlock * a.column, a.row, a.column}};
  call.b = {whole.b.at(first * kFloatBlock * b.row),
            whole.b.type,
            3,
            {count, depth, n},
            {kFloatBlock * b.row, b.row, b.column}};
  call.out = {sums + storage_bytes(call.spec.acc, first * m * n),
              call.spec.acc,
              3,
              {count, m, n},
              {m * n, n, 1}};
  return call;
}

widen_status sum_in_tiles(const Product &product, char *sums, widen_error *error) {
  const GemmCall &call = product.call;
  const int64_t whole = call.k / kFloatBlock;
  for (const GemmCall &blocks : {as_batches(call, 0, whole, kFloatBlock, sums),
                                 as_batches(call, whole, 1, call.k % kFloatBlock, sums)}) {
    const Product part{blocks, product.selection, product.execution};
    if (blocks.k != 0) WIDEN_TRY(run_tasks(part, plan_call(part, choose_variant(part)), error));
  }
  return WIDEN_OK;
}

}  // namespace

bool is_long_sum(const GemmCall &call) {
  return call.k >= kLeastLongSum && call.reduced == 1 && !call.packed.present() &&
         call.m <= kSmallExtent && call.n <= kSmallExtent &&
         call.batches <= kMostBlockSumBytes / block_sum_bytes(call);
}

bool splits_sum(const Product &product, GemmVariant variant) {
  if (variant == kGemmLong) return true;
  // Threads that shared the rows would each read all of B. The tiles must give the sums as they
  // are, and without the bf16 dot instruction, which may need a second run.
  const Spec &kernel = product.kernel();
  const Tuning &tuning = product.selection.tuning;
  const bool gives_sums = kernel.out == kernel.acc && kernel.k == 0 &&
                          (kernel.activation == 0 || kernel.activation == kAnyActivation);
  return product.has(kGemmTotals) && is_long_sum(product.call) && product.call.batches == 1 &&
         variant != kGemmDotForm && gives_sums && !product.has(kGemmScan) && tuning.variant == 0 &&
         tuning.threads == 0 && threads_for(product.call, product.execution) > 1;
}

widen_status run_split_sum(const Product &product, GemmVariant variant, widen_error *error) {
  Scratch scratch(product.execution.context());
  WIDEN_TRY(scratch.reserve(product.call.batches * block_sum_bytes(product.call), error));
  WIDEN_TRY((variant == kGemmLong ? sum_in_lanes : sum_in_tiles)(product, scratch.data(), error));
  GemmPlan plan = plan_call(product, kGemmTotals);
  plan.block_sums = scratch.data();
  return run_tasks(product, plan, error);
}

}  // namespace widen
