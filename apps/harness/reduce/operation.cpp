#include "apps/harness/operation.h"

#include <algorithm>
#include <cmath>

#include "apps/harness/reduce/problem.h"
#include "apps/harness/values.h"
#include "runtime/reference/convert.h"

namespace widen::harness {
namespace {

struct LineExtents {
  int64_t lines, length;
};

LineExtents draw_extents(bool large, Random &random) {
  if (large) {
    const int64_t length = random.pick<int64_t>({3, 17, 300, 4097, 70'000, 300'000});
    return {random.between(300'000, 400'000) / length, length + random.between(-1, 1)};
  }
  const int64_t unit = random.pick({16, 16, 32, 256, 256, 4096});
  const int64_t length = random.one_in(3) ? random.between(0, 70) : random.near_multiple(unit, 2);
  const int64_t lines = random.one_in(2) ? random.between(1, 5) : random.near_multiple(16, 4);
  return {random.one_in(50) ? 0 : std::min(lines, 20'000 / (length + 1)), length};
}

// Up to `most` extents whose product is at most `total`, and near it.
Shape draw_factors(int64_t total, int most, Random &random) {
  Shape factors{total};
  while (static_cast<int>(factors.size()) < most && random.one_in(3)) {
    const int64_t factor = std::min(random.pick<int64_t>({1, 2, 3, 7, 20}), factors.front());
    factors.front() /= std::max<int64_t>(factor, 1);
    factors.push_back(factor);
  }
  if (random.one_in(2)) std::reverse(factors.begin(), factors.end());
  return factors;
}

// Spreads the lines and their elements over several axes, and fills in problem.axes.
Shape draw_axes(const Spec &spec, LineExtents extents, ReduceProblem &problem, Random &random) {
  Shape reduced = draw_factors(extents.length, spec.op == WIDEN_REDUCE_CUMSUM ? 1 : 4, random);
  Shape kept = extents.lines == 1 ? Shape{} : draw_factors(extents.lines, 4, random);
  const auto rank = static_cast<int32_t>(reduced.size() + kept.size());
  const bool unnamed = kept.empty() && random.one_in(2);
  Shape shape;
  for (int32_t axis = 0; axis < rank; ++axis) {
    const bool reduces = kept.empty() || (!reduced.empty() && random.one_in(2));
    Shape &source = reduces ? reduced : kept;
    shape.push_back(source.back());
    source.pop_back();
    if (reduces && !unnamed) problem.axes.push_back(random.one_in(2) ? axis : axis - rank);
  }
  if (random.one_in(2)) std::reverse(problem.axes.begin(), problem.axes.end());
  return shape;
}

// A long product of ordinary values is 0 or infinite in any order. One of these shows the order.
void fill_near_one(const Tensor &in, Random &random) {
  const double spacing = std::ldexp(1, -info(in.type()).fraction_bits());
  const auto reach = static_cast<int64_t>(std::max(1.0, 0x1p-6 / spacing));
  std::vector<double> values(1009, 1.0);
  for (double &value : values) {
    if (!is_float(in.type())) {
      value = random.one_in(8) ? static_cast<double>(random.between(1, 7)) : 1;
    } else if (spacing < 0x1p-6 || random.one_in(8)) {
      value += spacing * static_cast<double>(random.between(-reach, reach));
    }
    if (random.one_in(2) && in.type() != WIDEN_U8) value = -value;
  }
  in.assign(values);
}

void fill_input(widen_reduce_op op, const Tensor &in, Random &random) {
  if (op == WIDEN_REDUCE_PROD && !random.one_in(4)) return fill_near_one(in, random);
  fill(in,
       random.pick({Values::kOrdinary, Values::kOrdinary, Values::kOrdinary, Values::kSmall,
                    Values::kTiny, Values::kExtreme, Values::kAnyBits}),
       random);
  if (random.one_in(3)) add_specials(in, random);
}

// Shrinks the values that could make a line of `length` overflow i64.
void make_fit(ReduceProblem problem, int64_t length, Random &random) {
  const widen_type type = problem.in.type();
  const auto shrink = [&](const auto &smaller) {
    for (char *element : problem.in.elements())
      reference::store_integer(type, smaller(reference::load_integer(type, element)), element);
  };
  if (problem.op != WIDEN_REDUCE_PROD) {
    int64_t limit = INT64_MAX / std::max<int64_t>(length, 1);
    if (problem.op == WIDEN_REDUCE_SUMSQ) limit = static_cast<int64_t>(std::sqrt(limit));
    return shrink([limit](int64_t x) { return x % limit; });
  }
  problem.out = problem.out.clone();
  while (problem.run_reference(nullptr) == WIDEN_COULD_OVERFLOW)
    shrink([&](int64_t x) { return random.one_in(2) ? x : x < 0 ? -1 : 1; });
}

std::unique_ptr<Problem> draw_reduce(const Spec &spec, const Sizes &sizes, Random &random) {
  ReduceProblem problem;
  problem.op = spec.op;
  problem.accumulator = spec.acc;
  LineExtents extents = draw_extents(sizes.large, random);
  extents.length = std::clamp<int64_t>(extents.length, selects(spec.op), longest_line(spec));
  problem.in =
      draw_layout(random, spec.in, draw_axes(spec, extents, problem, random), Role::kInput);
  const Shape out_shape = problem.out_shape(random.one_in(2));
  problem.out = draw_layout(random, spec.out, out_shape, Role::kOutput);
  fill_input(spec.op, problem.in, random);
  if (wraps_in_i64(spec)) make_fit(problem, extents.length, random);
  problem.in.memory().forbid_writes();
  return std::make_unique<ReduceProblem>(problem);
}

Workload reduce_workload(const Spec &spec, const Dimensions &dimensions) {
  const auto problem = std::make_shared<ReduceProblem>(
      ordinary_reduce(spec, dimensions.shape, dimensions.axes, false));
  std::string axes;
  for (const int32_t axis : dimensions.axes) axes += " axis " + std::to_string(axis);
  return reading(problem, problem->in, axes);
}

Survey reduce_survey(const Spec &spec, int32_t side) {
  return {{spec, {{side, side}, {0}}}, {spec, {{side, side}, {1}}}};
}

}  // namespace

const Operation kReduceOperation = {"--op sum --in bf16 --name total",
                                    draw_reduce,
                                    reduce_workload,
                                    reduce_survey,
                                    {4096, 4096},
                                    true};

}  // namespace widen::harness
