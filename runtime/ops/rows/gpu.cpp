#include "runtime/ops/gpu.h"

#include <cinttypes>
#include <cstring>

#include "runtime/gpu/session.h"
#include "runtime/tables/row_spec.h"

namespace widen::gpu {

widen_status run_rows(const RowCall &call, const Selection &selection, const widen_context &context,
                      widen_error *error) {
  if (call.length() > kLongestRow) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE,
                "a row has %" PRId64 " elements, and a GPU takes %d; use a CPU", call.length(),
                kLongestRow);
  }
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  // Each pass of a norm takes about one turn for every hundred elements.
  WIDEN_TRY(session.check_loop_turns(static_cast<double>(call.length()) / 16));
  Launch launch;
  launch.inner = 2;
  Tensor *tensors = launch.tensors;
  Tensor results;
  WIDEN_TRY(session.output(call.out, results));
  tensors[kRowsOut] = results;
  WIDEN_TRY(session.input(call.in, tensors[kRowsIn]));
  WIDEN_TRY(session.input(call.weight, tensors[kRowWeight]));
  WIDEN_TRY(session.input(call.bias, tensors[kRowBias]));
  View rows = call.out;
  if (rows.rank == 1) rows = {nullptr, rows.type, 2, {1, call.length()}, {}};
  for (Tensor *each = tensors; each < tensors + kMaxTensors; ++each) {
    if (each->present()) broadcast(*each, rows.shape, rows.rank);
  }
  launch.arguments.extents[0] = 1;
  launch.arguments.extents[1] = rows.shape[rows.rank - 2];
  launch.arguments.count = call.length();
  memcpy(&launch.arguments.alpha, &call.eps, sizeof(call.eps));
  WIDEN_TRY(session.launch(launch));
  return session.finish(call.out, results);
}

}  // namespace widen::gpu
