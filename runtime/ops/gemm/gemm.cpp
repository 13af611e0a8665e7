// A GEMM call, from its arguments to its pipeline: check, plan, run.
#include "runtime/reference/gemm.h"

#include <algorithm>

#include "runtime/core/gpu_calls.h"
#include "runtime/ops/entry_points.h"
#include "runtime/ops/gemm/run.h"
#include "runtime/system/float_mode.h"

namespace widen {
namespace {

widen_status check_packed_layout(const PackedHeader &header, const Selection &selection,
                                 widen_error *error) {
  const Geometry &geometry = selection.code->geometry;
  if (is_block(header.type)) return WIDEN_OK;
  if (header.panel_columns == geometry.panel_columns &&
      header.step_length == geometry.step_length &&
      (header.descending != 0) == uses_bf16_dot(selection.kernel->spec, geometry)) {
    return WIDEN_OK;
  }
  return fail(error, WIDEN_NEEDS_REPACK,
              "packed_b is laid out in panels of %d columns and steps of %d, but this kernel at %s "
              "takes %d and %d; pass it to the pack function as `source`",
              header.panel_columns, header.step_length, target_info(selection.code->target).name,
              geometry.panel_columns, geometry.step_length);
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
  if (selection.code != nullptr && call.packed.present()) {
    WIDEN_TRY(check_packed_layout(call.packed.header, selection, error));
  }
  if (const auto *gpu = selection.gpu()) {
    return gpu->gemm(call, selection, execution.context(), error);
  }
  if (call.packed.on_device) {
    return WIDEN_INVALID(error, "packed_b_on_device is set, but this call runs on the CPU");
  }
  if (selection.code == nullptr || !fits_pipelines(call))
    return reference::gemm(call, execution, error);
  const Product product{call, selection, execution};
  if (tried == SmallEnd::kMayHaveFlushed) return run_again_exactly(product, error);

  const GemmVariant variant = reshape_and_choose(call, selection, execution);
  if (splits_sum(product, variant)) return run_split_sum(product, variant, error);
  const GemmPlan plan = plan_call(product, variant);

  if (call.spec.quantize_a != 0) return run_quantized(product, plan, error);
  if (product.has(kGemmScan) && is_tiled(variant) && call.k != 0)
    return run_with_bf16_dot(product, plan, error);
  return run_tasks(product, plan, error);
}

}  // namespace widen
