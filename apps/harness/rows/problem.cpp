#include "apps/harness/rows/problem.h"

#include "apps/harness/gpu_memory.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {

widen_norm_args RowProblem::norm_args(const widen_context &context) const {
  return {sizeof(widen_norm_args), &context,        in.c_tensor(),         out.c_tensor(),
          weight.c_tensor(),       bias.c_tensor(), eps ? &*eps : nullptr, op};
}

std::string RowProblem::text() const {
  std::string line = "in " + in.text() + ", out " + out.text();
  if (in.at(0) == out.at(0)) line += ", in place";
  if (weight.present()) line += ", weight " + weight.text();
  if (bias.present()) line += ", bias " + bias.text();
  return eps ? line + Text().add(", eps %.17g", *eps).c_str() : line;
}

widen_status RowProblem::prepare(const Library &, const widen_context &context, GpuMemory *gpu,
                                 Call &call, widen_error *) const {
  widen_norm_args given = norm_args(context);
  if (gpu != nullptr) {
    gpu->place(in, given.in);
    gpu->place(out, given.out);
    gpu->place(weight, given.weight);
    gpu->place(bias, given.bias);
  }
  const widen_softmax_args plain{sizeof(plain), &context, given.in, given.out};
  call = op == 0 ? call_of(softmax, plain) : call_of(norm, given);
  return WIDEN_OK;
}

}  // namespace widen::harness
