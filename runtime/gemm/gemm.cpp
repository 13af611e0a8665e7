#include "runtime/reference/gemm.h"

#include "runtime/entry_points.h"
#include "runtime/float_mode.h"
#include "runtime/gemm/scan.h"
#include "runtime/gemm/small.h"
#include "runtime/gemm/task.h"
#include "runtime/gpu/calls.h"

namespace widen {
namespace {

widen_status check_packed_layout(const PackedHeader &header, const Selection &selection,
                                 widen_error *error) {
  const Geometry &geometry = selection.level->geometry;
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

widen_status run_pipelines(const GemmCall &call, const Selection &selection,
                           const Execution &execution, widen_error *error) {
  GemmPlan plan = plan_call(call, selection, execution, false);
  if (selection.level->has(kGemmScan) && plan.variant != kGemmDotForm && call.k > 0) {
    bool exact = false;
    WIDEN_TRY(dot_is_exact(call, selection, execution, exact, error));
    if (!exact) plan = plan_call(call, selection, execution, true);
  }
  Pipeline pipeline = nullptr;
  WIDEN_TRY(selection.pipeline(plan.variant, pipeline, error));
  const auto task = [&](int64_t index, Workspace workspace) {
    return run_rectangle(call, selection, plan, pipeline, index, workspace);
  };
  return execution.run(call.batches * plan.down * plan.across, plan.threads, plan.workspace_bytes,
                       task, error);
}

}  // namespace

widen_status gemm(const Library &library, const widen_gemm_args *given, widen_error *error) {
  const ContractFloatMode mode;
  if (run_small_gemm(library, given)) return WIDEN_OK;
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
  WIDEN_TRY(select_kernel(library, call.spec, target, selection, error));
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
  return run_pipelines(call, selection, execution, error);
}

}  // namespace widen
