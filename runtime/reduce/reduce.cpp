#include "runtime/reference/reduce.h"

#include "runtime/entry_points.h"
#include "runtime/execution.h"
#include "runtime/reduce/drivers.h"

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

}  // namespace

widen_status reduce(const Library &library, const widen_reduce_args *args, widen_error *error) {
  widen_reduce_args given;
  WIDEN_TRY(read_sized(args, given, "widen_reduce_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(given.context, error));
  ReduceCall call;
  WIDEN_TRY(check_reduce(given, call, error));
  Selection selection;
  WIDEN_TRY(select_kernel(library, call.spec, execution.context().target, selection, error));
  const bool scans = call.spec.op == WIDEN_REDUCE_CUMSUM;
  if (call.out.elements() == 0 || (scans && call.line.elements() == 0)) return WIDEN_OK;
  // With no element to read there is nothing to tune: each result is a constant.
  if (selection.level == nullptr || call.line.elements() == 0) {
    return run_reference(call, execution, error);
  }
  const Tiling tiling(call, selection.level->geometry, execution);
  const auto run = scans ? run_scan : run_tree;
  return run(tiling, selection, execution, error);
}

}  // namespace widen
