#include "runtime/core/selection.h"

#include <algorithm>

#include "runtime/core/gpu_calls.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

widen_status no_kernel(const Library &library, const Spec &call, widen_error *error) {
  Text cause;
  if (library.count == 1) {
    cause.add("this kernel is `%s`, but the call is `%s`", spec_text(library.kernels->spec).c_str(),
              spec_text(call).c_str());
  } else {
    cause.add("the catalogue has no kernel for this call");
  }
  return fail(error, WIDEN_NO_KERNEL,
              "%s; make one with: widen gen %s --target %s --name my_%s -o .", cause.c_str(),
              spec_flags(generalized(call)).c_str(), kHostFamily, kKindNames[call.kind]);
}

bool serves(const TunedKernel &tuned, const Spec &call, const CallShape &shape) {
  if (!tuned.shapes.holds(shape)) return false;
  const Spec &spec = tuned.kernel->spec;
  const bool may_reorder = spec.order == WIDEN_ORDER_ANY && tuned.kernel->codes->has(kGemmPlain);
  return covers(spec, call) && (!may_reorder || call.order == WIDEN_ORDER_ANY);
}

// Those that paid at the size that was timed say how much work each needs. 0 if that is not known.
int32_t threads_that_pay(const TunedKernel &tuned, const CallShape &shape, int32_t threads) {
  if (tuned.tuning.threads == 0 || threads != tuned.threads) return 0;
  double growth = 1;
  for (int axis = 0; axis < kShapeRank; ++axis) {
    const int64_t usual = tuned.shapes.usual.extents[axis];
    if (usual != 0) growth *= static_cast<double>(shape.extents[axis]) / static_cast<double>(usual);
  }
  // If all of them paid, they may for less work too.
  if (tuned.tuning.threads >= threads && growth < 1) return 0;
  return static_cast<int32_t>(std::clamp<double>(tuned.tuning.threads * growth, 1, threads));
}

}  // namespace

void Selection::prefer_tuned(const Spec &call, const CallShape &shape, int32_t threads) {
  for (int index = 0; code != nullptr && index < kernel->tuned_count; ++index) {
    const TunedKernel &tuned = kernel->tuned[index];
    if (tuned.kernel->codes->target != code->target || !serves(tuned, call, shape)) continue;
    *this = {tuned.kernel, tuned.kernel->codes, tuned.tuning};
    tuning.threads = threads_that_pay(tuned, shape, threads);
    return;
  }
}

widen_status Selection::pipeline(int variant, Pipeline &found, widen_error *error) const {
  if (!code->has(variant)) {
    return fail(error, WIDEN_INTERNAL_ERROR, "`%s` lacks variant %d; please report this call",
                spec_text(kernel->spec).c_str(), variant);
  }
  found = kernel->compile != nullptr ? kernel->compile(*kernel, *code, variant, error)
                                     : code->pipelines[variant];
  return found != nullptr ? WIDEN_OK : WIDEN_INTERNAL_ERROR;
}

widen_status select_code(const Kernel &kernel, widen_target target, Selection &selection,
                         widen_error *error, const widen_context &context) {
  selection = {&kernel, nullptr};
  if (target == WIDEN_TARGET_REFERENCE) return WIDEN_OK;
  if (target == WIDEN_TARGET_HOST && kernel.code_count > 0 && kernel.codes->gpu != nullptr) {
    // A kernel for GPUs alone never runs on the CPU unasked.
    const bool first =
        kernel.code_count == 1 || kernel.codes->gpu->probe(nullptr, nullptr, context) == WIDEN_OK;
    target = kernel.codes[first ? 0 : 1].target;
  }
  if (target != WIDEN_TARGET_HOST && !is_gpu(target) && !is_available(target)) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "target %s is not available here: it needs %s",
                target_info(target).name, target_info(target).needs);
  }
  for (const TargetCode *code = kernel.codes; code < kernel.codes + kernel.code_count; ++code) {
    if (target == WIDEN_TARGET_HOST ? is_available(code->target) : code->target == target) {
      selection.code = code;
    }
  }
  if (selection.code != nullptr && selection.code->variants == 0) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "target %s takes no %s; use a CPU",
                target_info(target).name, what_is_lacking(kernel.spec, target));
  }
  if (selection.code != nullptr || target == WIDEN_TARGET_HOST) return WIDEN_OK;
  return fail(error, WIDEN_TARGET_UNAVAILABLE,
              "this library has no code for target %s; add it to --target in `widen gen`",
              target_info(target).name);
}

widen_status select_kernel(const Library &library, const Spec &call, widen_target target,
                           Selection &selection, widen_error *error, const widen_context &context) {
  for (const Kernel *kernel = library.kernels; kernel < library.kernels + library.count; ++kernel) {
    if (covers(kernel->spec, call) && (library.make == nullptr || kernel->has_code_for(target)))
      return select_code(*kernel, target, selection, error, context);
  }
  if (library.make == nullptr) return no_kernel(library, call, error);
  const Kernel *made = library.make(call, error);
  return made != nullptr ? select_code(*made, target, selection, error, context)
                         : WIDEN_INTERNAL_ERROR;
}

}  // namespace widen
