#include "apps/harness/attention/problem.h"

#include "runtime/ops/entry_points.h"

namespace widen::harness {

widen_attention_args AttentionProblem::args(const widen_context &context) const {
  return {sizeof(widen_attention_args),
          &context,
          q.c_tensor(),
          k.c_tensor(),
          v.c_tensor(),
          out.c_tensor(),
          mask.c_tensor(),
          key_lengths.c_tensor(),
          scale ? &*scale : nullptr,
          causal ? 1 : 0};
}

std::string AttentionProblem::text() const {
  std::string line =
      "q " + q.text() + ", k " + k.text() + ", v " + v.text() + ", out " + out.text();
  if (mask.present()) line += ", mask " + mask.text();
  if (key_lengths.present()) line += ", key lengths " + key_lengths.text();
  if (scale) line += Text().add(", scale %.17g", *scale).c_str();
  return causal ? line + ", causal" : line;
}

widen_status AttentionProblem::prepare(const Library &, const widen_context &context, GpuMemory *,
                                       Call &call, widen_error *) const {
  call = call_of(attention, args(context));
  return WIDEN_OK;
}

}  // namespace widen::harness
