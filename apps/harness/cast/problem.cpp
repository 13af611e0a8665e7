#include "apps/harness/cast/problem.h"

#include "apps/harness/gpu_memory.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {

widen_cast_args CastProblem::args(const widen_context &context) const {
  return {sizeof(widen_cast_args), &context, in.c_tensor(), out.c_tensor()};
}

std::string CastProblem::text() const {
  return "in " + in.text() + ", out " + out.text();
}

widen_status CastProblem::prepare(const Library &, const widen_context &context, GpuMemory *gpu,
                                  Call &call, widen_error *) const {
  widen_cast_args given = args(context);
  if (gpu != nullptr) {
    gpu->place(in, given.in);
    gpu->place(out, given.out);
  }
  call = call_of(cast, given);
  return WIDEN_OK;
}

}  // namespace widen::harness
