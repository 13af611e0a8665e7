#include "apps/harness/rows/problem.h"

#include <cmath>

#include "apps/harness/compare.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/row_spec.h"

namespace widen::harness {

std::string RowProblem::text() const {
  std::string line = tensors_text({{"in", in}, {"out", out}, {"weight", weight}, {"bias", bias}});
  if (in.at(0) == out.at(0)) line += ", in place";
  return eps ? line + Text().add(", eps %.17g", *eps).c_str() : line;
}

widen_status RowProblem::prepare(const Library &, const widen_context &context, GpuMemory *gpu,
                                 Call &call, widen_error *) const {
  const widen_norm_args given{sizeof(given),         &context,
                              argument(in, gpu),     argument(out, gpu),
                              argument(weight, gpu), argument(bias, gpu),
                              eps ? &*eps : nullptr, op};
  const widen_softmax_args plain{sizeof(plain), &context, given.in, given.out};
  call = op == 0 ? call_of(softmax, plain) : call_of(norm, given);
  return WIDEN_OK;
}

// A mean that is off by `shift` moves each element by that, and their root mean square by no more.
static void bound_norm(const RowProblem &norm, const double *x, int64_t length, double *bounds) {
  const auto n = static_cast<double>(length);
  double mean = 0;
  double shift = kF32Spacing * kF32Floor;
  for (int64_t at = 0; norm.op == WIDEN_NORM_LAYER && at < length; ++at) {
    mean += x[at] / n;
    shift += 256 * kF32Spacing * std::abs(x[at]) / n;
  }
  double squares = 0;
  for (int64_t at = 0; at < length; ++at) squares += (x[at] - mean) * (x[at] - mean);
  const double root = std::sqrt(squares / n + norm.eps.value_or(kDefaultEps));
  const bool has_none =
      root < 4 * shift || root < 0x1p-50 || (squares > 0x1p126 && !std::isinf(squares));
  const std::vector<double> weights = norm.weight.values_or(1);
  for (int64_t at = 0; at < length; ++at) {
    const double y = std::abs(x[at] - mean) / root + kF32Floor;
    const double weight = std::abs(weights[at % weights.size()]) + kF32Floor;
    const double moved = (256 * kF32Spacing * y + 2 * (1 + y) * shift / root) * weight;
    bounds[at] = has_none || y * weight > 0x1p127 ? kAnyValue : bounds[at] + moved;
  }
}

std::vector<double> RowProblem::tolerances(const Tensor &expected, widen_target target) const {
  if (target != WIDEN_TARGET_VULKAN) return {};
  std::vector<double> found = expected.values();
  for (double &value : found) {
    value = (op == 0 ? 256 : 2) * kF32Spacing * (std::abs(value) + kF32Floor) +
            spacing(info(out.type()), value);
  }
  const std::vector<double> x = in.values();
  for (size_t first = 0; op != 0 && first < x.size(); first += in.shape().back())
    bound_norm(*this, &x[first], in.shape().back(), &found[first]);
  return found;
}

}  // namespace widen::harness
