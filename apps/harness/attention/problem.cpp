#include "apps/harness/attention/problem.h"

#include <algorithm>

#include "apps/harness/compare.h"
#include "apps/harness/gpu_memory.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/row_spec.h"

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

widen_status AttentionProblem::prepare(const Library &, const widen_context &context,
                                       GpuMemory *gpu, Call &call, widen_error *) const {
  widen_attention_args given = args(context);
  for (const auto &[tensor, argument] : {std::pair{&q, &given.q},
                                         {&k, &given.k},
                                         {&v, &given.v},
                                         {&out, &given.out},
                                         {&mask, &given.mask}}) {
    if (gpu != nullptr) gpu->place(*tensor, *argument);
  }
  call = call_of(attention, given);
  return WIDEN_OK;
}

// No score moves by more than `spread`, so no share by more than its exp twice over.
std::vector<double> AttentionProblem::tolerances(const Tensor &expected,
                                                 widen_target target) const {
  if (target != WIDEN_TARGET_VULKAN) return {};
  const auto largest = [](const Tensor &tensor) {
    double found = kF32Floor;
    for (const double value : tensor.values_or(0))
      found = std::max(found, std::isfinite(value) ? std::abs(value) : 0);
    return found;
  };
  std::vector<double> sizes = v.values();
  for (double &value : sizes) value = std::abs(value);
  AttentionProblem of_sizes = *this;
  of_sizes.v = Tensor(WIDEN_F32, v.shape()).assign(sizes);
  of_sizes.out = Tensor(WIDEN_F32, out.shape());
  of_sizes.run_reference(nullptr);
  sizes = of_sizes.out.values();

  const auto depth = static_cast<double>(q.shape().back());
  const auto keys = static_cast<double>(k.shape().end()[-2]);
  const double product = depth * largest(q) * largest(k);
  const double score =
      product * std::abs(scale.value_or(default_scale(q.shape().back()))) + largest(mask);
  const double spread = kF32Spacing * (depth + 4) * score;
  const double all_values = keys * (largest(v) + 1);
  const double flushed = kF32Spacing * kF32Floor * all_values;
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const bool has_bound =
        spread < 1 && product < 0x1p127 && all_values < 0x1p127 && !std::isinf(sizes[at]);
    found[at] = has_bound ? (std::expm1(2 * spread) + (keys + 512) * kF32Spacing) * sizes[at] +
                                flushed + spacing(info(out.type()), found[at])
                          : kAnyValue;
  }
  return found;
}

}  // namespace widen::harness
