#include "runtime/ops/gpu.h"

#include <initializer_list>

#include "runtime/gpu/session.h"

namespace widen::gpu {

widen_status run_cast(const CastCall &call, const Selection &selection,
                      const widen_context &context, widen_error *error) {
  const auto &[spec, in, gate, out, record_axis] = call;
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  // A refused call may write nothing, so this waits for the device.
  if (is_block(out.type) && in.device != WIDEN_DEVICE_CPU) {
    Scratch room(context);
    View copy = in;
    WIDEN_TRY(session.fetch(in, room, copy.data));
    Execution execution;
    WIDEN_TRY(execution.prepare(&context, error));
    WIDEN_TRY(check_scales_fit(copy, out.type, record_axis, execution, error));
  }
  Launch launch;
  launch.variant = spec.activation;
  Tensor &elements = launch.tensors[kElements];
  Tensor results;
  WIDEN_TRY(session.input(as_bytes(in, record_axis), elements));
  WIDEN_TRY(session.output(as_bytes(out, record_axis), results));
  launch.tensors[kResults] = results;
  if (record_axis < 0) {
    WIDEN_TRY(session.input(gate, launch.tensors[kCastGate]));
    if (View order = results; gate.present()) gpu::sort_axes(order, launch.tensors[kCastGate]);
    gpu::sort_axes(launch.tensors[kResults], elements);
  } else {
    for (const int slot : {kResults, kElements})
      swap_axes(launch.tensors[slot], record_axis, in.rank - 1);
    launch.inner = 1;
    launch.arguments.extents[0] = in.shape[record_axis] / (is_block(out.type) ? kGroupLength : 1);
  }
  WIDEN_TRY(session.launch(launch));
  return session.finish(as_bytes(out, record_axis), results);
}

}  // namespace widen::gpu
