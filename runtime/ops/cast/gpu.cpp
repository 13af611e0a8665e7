#include "runtime/ops/gpu.h"
#include "runtime/gpu/session.h"

namespace widen::gpu {

widen_status run_cast(const View &in, const View &out, const Selection &selection,
                      const widen_context &context, widen_error *error) {
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  Launch launch;
  Tensor results;
  WIDEN_TRY(session.input(in, launch.tensors[kElements]));
  WIDEN_TRY(session.output(out, results));
  sort_axes(launch.tensors[kResults] = results, launch.tensors[kElements]);
  WIDEN_TRY(session.launch(launch));
  return session.finish(out, results);
}

}  // namespace widen::gpu
