#include "apps/harness/operation.h"

#include <cmath>

#include "apps/harness/rows/problem.h"
#include "apps/harness/values.h"

namespace widen::harness {
namespace {

Shape draw_row_shape(bool large, Random &random) {
  if (large) {
    const int64_t length = random.pick<int64_t>({3, 100, 4096, 65536}) + random.between(-1, 17);
    return {random.between(70'000, 140'000) / length, length};
  }
  Shape shape(random.pick({1, 2, 2, 2, 3, 4}));
  for (int64_t &extent : shape) extent = random.between(1, shape.size() > 2 ? 3 : 20);
  const int64_t unit = random.pick({4, 16, 16, 256});
  shape.back() = random.one_in(3) ? random.between(0, 70) : random.near_multiple(unit, 3);
  return shape;
}

// Each row keeps a run of its elements, which may have holes.
void hide_some(const Tensor &rows, Random &random) {
  const int64_t length = rows.shape().back();
  std::vector<double> values = rows.values();
  for (auto row = values.begin(); row != values.end(); row += length) {
    const int64_t first = random.one_in(3) ? 0 : random.between(0, length / 2);
    const int64_t end = random.one_in(3) ? length : random.between(length / 2, length);
    const int64_t odds_of_hole = random.pick<int64_t>({0, 0, 2, length});
    for (int64_t at = 0; at < length; ++at) {
      if (at < first || at >= end || (odds_of_hole != 0 && random.one_in(odds_of_hole)))
        row[at] = -INFINITY;
    }
  }
  if (!values.empty()) rows.assign(values);
}

std::unique_ptr<Problem> draw_rows(const Spec &spec, const Sizes &sizes, Random &random) {
  const Shape shape = draw_row_shape(sizes.large, random);
  auto problem = std::make_unique<RowProblem>();
  problem->op = spec.norm;
  problem->out = draw_layout(random, spec.out, shape, Role::kOutput);
  const bool in_place = spec.in == spec.out && random.one_in(4);
  const auto filled = [&](const Tensor &tensor) {
    fill(tensor,
         random.pick({Values::kOrdinary, Values::kOrdinary, Values::kOrdinary, Values::kSmall,
                      Values::kTiny, Values::kExtreme}),
         random);
    if (random.one_in(6)) add_specials(tensor, random);
    return tensor;
  };
  problem->in = filled(in_place ? problem->out : draw_layout(random, spec.in, shape, Role::kInput));
  // Then some weights are subnormal, and some are 0.
  if (spec.kind == kSoftmax && random.one_in(3)) scale_values(problem->in, 15);
  if (spec.kind == kSoftmax && random.one_in(2)) hide_some(problem->in, random);
  if (!in_place) problem->in.memory().forbid_writes();
  for (const auto &[type, vector] :
       {std::pair{spec.weight, &problem->weight}, {spec.bias, &problem->bias}}) {
    if (type == 0 || random.one_in(3)) continue;
    *vector =
        filled(draw_layout(random, type, {random.one_in(9) ? 1 : shape.back()}, Role::kInput));
    vector->memory().forbid_writes();
  }
  if (spec.kind == kNorm && random.one_in(2)) problem->eps = random.pick({0.0, 1e-12, 0.3});
  return problem;
}

Workload rows_workload(const Spec &spec, const Dimensions &dimensions) {
  const auto problem = std::make_shared<RowProblem>();
  problem->op = spec.norm;
  problem->in = ordinary(spec.in, dimensions.shape);
  problem->weight = ordinary(spec.weight, {dimensions.shape.back()});
  problem->bias = ordinary(spec.bias, {dimensions.shape.back()});
  problem->out = Tensor(spec.out, dimensions.shape);
  return reading(problem, problem->in);
}

}  // namespace

const Operation kSoftmaxOperation = {"--in bf16 --out bf16 --name probabilities", draw_rows,
                                     rows_workload};
const Operation kNormOperation = {"--op rms --in f32 --weight f32 --name rms_norm", draw_rows,
                                  rows_workload};

}  // namespace widen::harness
