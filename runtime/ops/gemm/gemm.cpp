#include "runtime/reference/gemm.h"

#include <algorithm>
#include <atomic>

#include "runtime/core/float_mode.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/core/overlap.h"
#include "runtime/ops/entry_points.h"
#include "runtime/ops/gemm/long_sum.h"
#include "runtime/ops/gemm/quantized.h"
#include "runtime/ops/gemm/reshape.h"
#include "runtime/ops/gemm/scan.h"
#include "runtime/ops/gemm/task.h"

namespace widen {
namespace {

widen_status check_packed_layout(const PackedHeader &header, const Selection &selection,
                                 widen_error *error) {
  const Geometry &geometry = selection.level->geometry;
  if (is_block(header.type)) return WIDEN_OK;
  if (header.panel_columns == geometry.panel_columns && header.group == geometry.group &&
      (header.descending != 0) == uses_bf16_dot(selection.kernel->spec, geometry)) {
    return WIDEN_OK;
  }
  return fail(
      error, WIDEN_NEEDS_REPACK,
      "packed_b is laid out in panels of %d columns and groups of %d, but this kernel at %s "
      "takes %d and %d; pass it to the pack function as `source`",
      header.panel_columns, header.group, target_info(selection.level->target).name,
      geometry.panel_columns, geometry.group);
}

// Unless `flushed` is NULL, a task may set it, and leave the output unfinished.
widen_status run_variant(const GemmCall &call, const Selection &selection,
                         const Execution &execution, GemmVariant variant,
                         std::atomic<bool> *flushed, widen_error *error) {
  GemmPlan plan = plan_call(call, selection, execution, variant);
  plan.watches = flushed != nullptr;
  return run_plan(call, selection, execution, plan, error, flushed);
}

// Replaces what the bf16 dot instruction has written. The call may no longer be refused, so if
// memory is short, the reference runs, which needs none.
widen_status run_again(const GemmCall &call, const Selection &selection, const Execution &execution,
                       widen_error *error) {
  const widen_status status = run_variant(call, selection, execution, kGemmExact, nullptr, error);
  return status == WIDEN_OUT_OF_MEMORY ? reference::gemm(call, execution, error) : status;
}

// The bf16 dot instruction runs on trust, unless a second run would have lost an input, or is
// likely.
bool scans_first(const GemmCall &call) {
  for (const View *input : {&call.c, &call.gate}) {
    if (input->present() && same_elements(*input, call.out)) return true;
  }
  if (!call.packed.present()) return false;
  const int32_t least = least_exponent_of_weights(call.packed.header);
  return !bf16_dot_is_exact(least, least);
}

widen_status run_pipelines(GemmCall &call, const Selection &selection, const Execution &execution,
                           widen_error *error) {
  const GemmVariant variant = reshape_and_choose(call, selection);
  if (call.spec.quantize_a != 0) return run_quantized(call, selection, execution, variant, error);
  if (splits_sum(call, selection, execution, variant))
    return run_split_sum(call, selection, execution, variant, error);
  if (!selection.level->has(kGemmScan) || !is_tiled(variant) || call.k == 0)
    return run_variant(call, selection, execution, variant, nullptr, error);
  if (scans_first(call)) {
    bool exact = false;
    WIDEN_TRY(dot_is_exact(call, selection, execution, exact, error));
    return run_variant(call, selection, execution, exact ? variant : kGemmExact, nullptr, error);
  }
  std::atomic<bool> flushed{false};
  WIDEN_TRY(run_variant(call, selection, execution, variant, &flushed, error));
  return flushed ? run_again(call, selection, execution, error) : WIDEN_OK;
}

__attribute__((noinline)) SmallEnd try_small(const Library &library, const widen_gemm_args *given) {
  if (given == nullptr || !small::has_only_matrices(*given)) return SmallEnd::kDeclined;
  const Kernel *last = library.kernels + library.count;
  const auto suits = [&](const Kernel &each) { return small::is_plain_for(each.spec, *given); };
  const Kernel *kernel = std::find_if(library.kernels, last, suits);
  return kernel != last ? run_small_gemm(*kernel, given) : SmallEnd::kDeclined;
}

}  // namespace

widen_status gemm(const Library &library, const widen_gemm_args *given, widen_error *error) {
  return finish_gemm(library, given, try_small(library, given), error);
}

widen_status checked_gemm(Library library, const widen_gemm_args *given, SmallEnd tried,
                          widen_error *error) {
  const ContractFloatMode mode;
  widen_gemm_args args;
  WIDEN_TRY(read_sized(given, args, "widen_gemm_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  GemmCall call;
  WIDEN_TRY(check_gemm(args, call, error));
  if (call.out.elements() == 0) return WIDEN_OK;
  widen_target target = execution.context().target;
  WIDEN_TRY(follow_devices(call, target, error));
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, target, selection, error, execution.context()));
  selection.prefer_tuned(call.spec, {call.m, call.n, call.k, call.batches * call.reduced},
                         execution.threads());
  if (selection.level != nullptr && call.packed.present()) {
    WIDEN_TRY(check_packed_layout(call.packed.header, selection, error));
  }
  if (const auto *gpu = selection.gpu()) {
    return gpu->gemm(call, selection, execution.context(), error);
  }
  if (call.packed.on_device) {
    return WIDEN_INVALID(error, "packed_b_on_device is set, but this call runs on the CPU");
  }
  if (selection.level == nullptr || !fits_pipelines(call))
    return reference::gemm(call, execution, error);
  if (tried == SmallEnd::kMayHaveFlushed) return run_again(call, selection, execution, error);
  return run_pipelines(call, selection, execution, error);
}

}  // namespace widen
