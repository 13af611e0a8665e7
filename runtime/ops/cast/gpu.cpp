#include "runtime/ops/gpu.h"

#include <initializer_list>

#include "runtime/gpu/session.h"
#include "runtime/ops/cast/blocks.h"

namespace widen::gpu {

widen_status run_cast(const View &in, const View &out, const Selection &selection,
                      const widen_context &context, widen_error *error) {
  int record_axis = -1;
  for (const View *view : {&in, &out}) {
    if (is_block(view->type)) WIDEN_TRY(find_record_axis(*view, "", record_axis, error));
  }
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
  Tensor &elements = launch.tensors[kElements];
  Tensor results;
  WIDEN_TRY(session.input(as_bytes(in, record_axis), elements));
  WIDEN_TRY(session.output(as_bytes(out, record_axis), results));
  launch.tensors[kResults] = results;
  if (record_axis < 0) {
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
