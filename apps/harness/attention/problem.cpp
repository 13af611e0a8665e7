#include "apps/harness/attention/problem.h"

#include <algorithm>
#include <cmath>

#include "apps/harness/compare.h"
#include "apps/harness/copies.h"
#include "runtime/core/attention_call.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {

widen_attention_args AttentionProblem::args(const widen_context &context, GpuMemory *gpu) const {
  return {sizeof(widen_attention_args),
          &context,
          argument(q, gpu),
          argument(k, gpu),
          argument(v, gpu),
          argument(out, gpu),
          argument(mask, gpu),
          key_lengths.c_tensor(),
          scale ? &*scale : nullptr,
          causal ? 1 : 0,
          softcap ? &*softcap : nullptr,
          argument(sinks, gpu)};
}

std::string AttentionProblem::text() const {
  std::string line = tensors_text({{"q", q},
                                   {"k", k},
                                   {"v", v},
                                   {"out", out},
                                   {"mask", mask},
                                   {"key lengths", key_lengths},
                                   {"sinks", sinks}});
  if (scale) line += Text().add(", scale %.17g", *scale).c_str();
  if (softcap) line += Text().add(", softcap %.17g", *softcap).c_str();
  return causal ? line + ", causal" : line;
}

widen_status AttentionProblem::prepare(const Library &, const widen_context &context,
                                       GpuMemory *gpu, Call &call, widen_error *) const {
  call = call_of(attention, args(context, gpu));
  if (!from_memory) return WIDEN_OK;
  call = [given = args(context), keys = std::make_shared<Copies>(k.memory()),
          values = std::make_shared<Copies>(v.memory())](const Library &with, widen_error *why) {
    widen_attention_args next = given;
    next.k.data = keys->next(given.k.data);
    next.v.data = values->next(given.v.data);
    return attention(with, &next, why);
  };
  return WIDEN_OK;
}

// The size of the greatest that a row's mask adds. Keys far below that have no weight.
static double greatest_mask(const AttentionCall &call, int64_t row) {
  const int64_t query = row % call.queries;
  const int64_t batch = row / call.queries / call.heads;
  double greatest = -INFINITY;
  for (int64_t key = 0; call.mask.present() && key < call.keys_seen(batch, query); ++key) {
    greatest = std::max<double>(greatest,
                                call.added_to(batch, row / call.queries % call.heads, query, key));
  }
  return std::isfinite(greatest) ? std::abs(greatest) : 0;
}

// No score moves by more than `spread`, so no share by more than its exp twice over.
std::vector<double> AttentionProblem::tolerances(const Tensor &expected,
                                                 widen_target target) const {
  const widen_context context = make_context(WIDEN_TARGET_REFERENCE);
  AttentionCall call{};
  if (target != WIDEN_TARGET_VULKAN || check_attention(args(context), call, nullptr) != WIDEN_OK)
    return {};
  const auto largest = [](const Tensor &tensor) {
    double found = kF32Floor;
    for (const double value : tensor.values())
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

  const auto depth = static_cast<double>(call.depth);
  const auto keys = static_cast<double>(call.keys);
  const double product = depth * largest(q) * largest(k);
  const double all_values = keys * (largest(v) + 1);
  const double flushed = kF32Spacing * kF32Floor * all_values;
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double spread =
        kF32Spacing * ((depth + (softcap ? 64 : 8)) * product * std::abs(call.scale) +
                       call.softcap * kF32Floor + 2 * greatest_mask(call, at / call.width) + 256);
    const bool has_bound =
        spread < 1 && product < 0x1p127 && all_values < 0x1p127 && !std::isinf(sizes[at]);
    found[at] = has_bound ? (std::expm1(2 * spread) + (keys + 512) * kF32Spacing) * sizes[at] +
                                flushed + spacing(info(out.type()), found[at])
                          : kAnyValue;
  }
  return found;
}

}  // namespace widen::harness
