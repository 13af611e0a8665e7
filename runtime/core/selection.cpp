#include "runtime/core/selection.h"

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
  for (int axis = 0; axis < kShapeRank; ++axis) {
    const int64_t extent = tuned.shape.extents[axis];
    if (extent != 0 && extent != shape.extents[axis]) return false;
  }
  const Spec &spec = tuned.kernel->spec;
  const bool may_reorder = spec.order == WIDEN_ORDER_ANY && tuned.kernel->levels->has(kGemmPlain);
  return covers(spec, call) && (!may_reorder || call.order == WIDEN_ORDER_ANY);
}

}  // namespace

void Selection::prefer_tuned(const Spec &call, const CallShape &shape, int32_t threads) {
  for (int index = 0; level != nullptr && index < kernel->tuned_count; ++index) {
    const TunedKernel &tuned = kernel->tuned[index];
    if (tuned.kernel->levels->target != level->target || !serves(tuned, call, shape)) continue;
    *this = {tuned.kernel, tuned.kernel->levels, tuned.tuning};
    if (threads != tuned.threads) tuning.threads = 0;
    return;
  }
}

widen_status Selection::pipeline(int variant, Pipeline &found, widen_error *error) const {
  if (!level->has(variant)) {
    return fail(error, WIDEN_INTERNAL_ERROR, "`%s` lacks variant %d; please report this call",
                spec_text(kernel->spec).c_str(), variant);
  }
  found = kernel->compile != nullptr ? kernel->compile(*kernel, *level, variant, error)
                                     : level->pipelines[variant];
  return found != nullptr ? WIDEN_OK : WIDEN_INTERNAL_ERROR;
}

widen_status select_level(const Kernel &kernel, widen_target target, Selection &selection,
                          widen_error *error, const widen_context &context) {
  selection = {&kernel, nullptr};
  if (target == WIDEN_TARGET_REFERENCE) return WIDEN_OK;
  if (target == WIDEN_TARGET_HOST && kernel.level_count > 0 && kernel.levels->gpu != nullptr) {
    // A kernel for GPUs alone never runs on the CPU unasked.
    const bool first =
        kernel.level_count == 1 || kernel.levels->gpu->probe(nullptr, nullptr, context) == WIDEN_OK;
    target = kernel.levels[first ? 0 : 1].target;
  }
  if (target != WIDEN_TARGET_HOST && !is_gpu(target) && !is_available(target)) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "target %s is not available here: it needs %s",
                target_info(target).name, target_info(target).needs);
  }
  for (const Level *level = kernel.levels; level < kernel.levels + kernel.level_count; ++level) {
    if (target == WIDEN_TARGET_HOST ? is_available(level->target) : level->target == target) {
      selection.level = level;
    }
  }
  if (selection.level != nullptr && selection.level->variants == 0) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "target %s takes no %s; use a CPU",
                target_info(target).name, what_is_lacking(kernel.spec, target));
  }
  if (selection.level != nullptr || target == WIDEN_TARGET_HOST) return WIDEN_OK;
  return fail(error, WIDEN_TARGET_UNAVAILABLE,
              "this library has no code for target %s; add it to --target in `widen gen`",
              target_info(target).name);
}

widen_status select_kernel(const Library &library, const Spec &call, widen_target target,
                           Selection &selection, widen_error *error, const widen_context &context) {
  for (const Kernel *kernel = library.kernels; kernel < library.kernels + library.count; ++kernel) {
    if (covers(kernel->spec, call) && (library.make == nullptr || kernel->has_code_for(target)))
      return select_level(*kernel, target, selection, error, context);
  }
  if (library.make == nullptr) return no_kernel(library, call, error);
  const Kernel *made = library.make(call, error);
  return made != nullptr ? select_level(*made, target, selection, error, context)
                         : WIDEN_INTERNAL_ERROR;
}

}  // namespace widen
