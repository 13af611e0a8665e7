#include "runtime/reference/reduce.h"

#include "runtime/core/gpu_calls.h"
#include "runtime/ops/entry_points.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/system/float_mode.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {
namespace {

widen_status run_reference(const ReduceCall &call, const Execution &execution, widen_error *error) {
  constexpr double kElementsPerThread = 4096;
  const int64_t lines = call.lines.elements();
  const double elements = static_cast<double>(lines) * static_cast<double>(call.line.elements());
  const auto body = [&](int64_t index, Workspace) {
    reference::reduce_line(call, index);
    return true;
  };
  return execution.run(lines, execution.threads_for(elements, kElementsPerThread), 0, body, error);
}

// As if the input were dense, with the reduced axes between the outer and the inner ones.
CallShape shape_of(const ReduceCall &call) {
  int64_t step = 1;
  for (int axis = 0; axis < call.line.rank; ++axis) {
    if (call.line.shape[axis] > 1) step = call.line.strides[axis];
  }
  const int64_t inner = step > 0 && call.lines.elements() % step == 0 ? step : 1;
  return {call.lines.elements() / inner, call.line.elements(), inner, 0};
}

}  // namespace

widen_status reduce(const Library &library, const widen_reduce_args *given, widen_error *error) {
  const ContractFloatMode mode;
  widen_reduce_args args;
  WIDEN_TRY(read_sized(given, args, "widen_reduce_args", error));
  if (args.op == 0) args.op = only_spec(library).op;
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  ReduceCall call;
  WIDEN_TRY(check_reduce(args, call, error));
  widen_target target = execution.context().target;
  WIDEN_TRY(follow_device(call.lines, "in", target, error));
  WIDEN_TRY(follow_device(call.out, "out", target, error));
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, target, selection, error, execution.context()));
  if (call.lines.device == WIDEN_DEVICE_CPU && may_overflow(call))
    WIDEN_TRY(check_sums_fit(call, execution, error));
  if (const auto *gpu = selection.gpu()) {
    selection.prefer_tuned(call.spec, shape_of(call), execution.threads());
    return gpu->reduce(call, selection, execution.context(), error);
  }
  const bool scans = call.spec.op == WIDEN_REDUCE_CUMSUM;
  if (call.out.elements() == 0 || (scans && call.line.elements() == 0)) return WIDEN_OK;
  // With no element to read there is nothing to tune: each result is a constant.
  if (selection.code == nullptr || call.line.elements() == 0) {
    return run_reference(call, execution, error);
  }
  const Selection usual = selection;
  selection.prefer_tuned(call.spec, shape_of(call), execution.threads());
  if (selection.code->has(kPlainAlong)) {
    const WholeLines lines(call);
    if (lines.fit()) return lines.run(selection, execution, error);
    selection = usual;
  }
  const Tiling tiling(call, selection, execution);
  const auto run = scans ? run_scan : run_tree;
  return run(tiling, selection, execution, error);
}

}  // namespace widen
