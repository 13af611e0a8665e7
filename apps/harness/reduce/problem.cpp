#include "apps/harness/reduce/problem.h"

#include <algorithm>
#include <cmath>

#include "apps/harness/compare.h"
#include "apps/harness/values.h"
#include "runtime/ops/entry_points.h"

namespace widen::harness {

widen_reduce_args ReduceProblem::args(const widen_context &context, GpuMemory *gpu) const {
  return {sizeof(widen_reduce_args),
          &context,
          argument(in, gpu),
          argument(out, gpu),
          op,
          accumulator,
          axes.data(),
          static_cast<int32_t>(axes.size())};
}

AxisSet ReduceProblem::reduced_axes() const {
  AxisSet resolved = 0;
  call_or_throw(resolve_axes, op, in.rank(), axes.data(), static_cast<int32_t>(axes.size()),
                resolved);
  return resolved;
}

Shape ReduceProblem::out_shape(bool keepdims) const {
  Shape shape(in.rank());
  shape.resize(
      reduced_shape(op, in.shape().data(), in.rank(), reduced_axes(), keepdims, shape.data()));
  return shape;
}

std::string ReduceProblem::text() const {
  std::string listed = axes.empty() ? " all" : "";
  for (const int32_t axis : axes) listed += " " + std::to_string(axis);
  return "in " + in.text() + ", axes" + listed + ", out " + out.text();
}

widen_status ReduceProblem::prepare(const Library &, const widen_context &context, GpuMemory *gpu,
                                    Call &call, widen_error *) const {
  call = call_of(reduce, args(context, gpu));
  return WIDEN_OK;
}

// The order is the reference's, so each of the few roundings above an element may differ. Each
// element counts as so large that one rounding of it would lose as much as a flush.
std::vector<double> ReduceProblem::tolerances(const Tensor &expected, widen_target target) const {
  if (target != WIDEN_TARGET_VULKAN || !is_float(accumulator)) return {};
  const TypeInfo &type = info(accumulator);
  const double epsilon = std::ldexp(1, -type.fraction_bits());
  const double least = std::ldexp(1, 1 - type.exponent_bias());
  const auto reduced = [&](widen_reduce_op with, const auto &magnitude) {
    std::vector<double> values = in.values();
    for (double &value : values) value = magnitude(std::abs(value));
    ReduceProblem plain = *this;
    plain.op = with;
    plain.accumulator = WIDEN_F64;
    plain.in = Tensor(WIDEN_F64, in.shape()).assign(values);
    plain.out = Tensor(WIDEN_F64, out.shape());
    plain.run_reference(nullptr);
    return plain.out.values();
  };
  const bool multiplies = op == WIDEN_REDUCE_PROD;
  const bool squares = op == WIDEN_REDUCE_SUMSQ;
  const std::vector<double> sizes = reduced(squares ? WIDEN_REDUCE_SUM : op, [&](double x) {
    return multiplies ? std::min(x, 1.0) : (squares ? x * x : x) + least / epsilon;
  });
  constexpr int kDeepestPath = 128;  // 16 operations on each of 8 levels
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double step = spacing(info(out.type()), found[at]);
    if (multiplies) {
      found[at] = sizes[at] < least ? kAnyValue : 0;
    } else {
      found[at] = kDeepestPath * epsilon * sizes[at] + step;
    }
  }
  return found;
}

ReduceProblem ordinary_reduce(const Spec &spec, const Shape &shape,
                              const std::vector<int32_t> &axes, bool keepdims) {
  ReduceProblem problem;
  problem.op = spec.op;
  problem.accumulator = spec.acc;
  problem.axes = axes;
  problem.in = ordinary(spec.in, shape);
  if (spec.op == WIDEN_REDUCE_PROD && wraps_in_i64(spec)) problem.in.assign({1});
  problem.out = Tensor(spec.out, problem.out_shape(keepdims));
  return problem;
}

}  // namespace widen::harness
