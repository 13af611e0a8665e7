#include "apps/verify/cast_problem.h"

#include <utility>

#include "apps/verify/layouts.h"
#include "apps/verify/values.h"
#include "runtime/ops/entry_points.h"

namespace widen::verify {
namespace {

Shape draw_shape(bool large, Random &random) {
  if (large) {
    const int64_t rows = random.pick<int64_t>({1, 3, 517});
    return {rows, random.between(150'000, 300'000) / rows};
  }
  Shape shape(random.pick({0, 1, 1, 1, 2, 2, 3, WIDEN_MAX_RANK}));
  if (shape.empty()) return shape;
  for (int64_t &extent : shape) extent = random.between(1, shape.size() > 3 ? 2 : 5);
  const int64_t vector = random.pick({4, 8, 16, 32, 64});
  shape.back() = random.one_in(3) ? random.between(0, 70) : random.near_multiple(vector, 4);
  if (random.one_in(4)) std::swap(shape.front(), shape.back());
  return shape;
}

}  // namespace

widen_cast_args CastProblem::args(const widen_context &context) const {
  return {sizeof(widen_cast_args), &context, in.c_tensor(), out.c_tensor()};
}

std::string CastProblem::text() const {
  return "in " + in.text() + ", out " + out.text();
}

widen_status CastProblem::run(const Library &library, const widen_context &context,
                              widen_error *error) const {
  const widen_cast_args call = args(context);
  return cast(library, &call, error);
}

CastProblem draw_cast(const Spec &spec, const Sizes &sizes, Random &random) {
  const Shape shape = draw_shape(sizes.large, random);
  CastProblem problem;
  problem.in = draw_layout(random, spec.in, shape, Role::kInput);
  problem.out = draw_layout(random, spec.out, shape, Role::kOutput);
  fill(problem.in, random.pick({Values::kOrdinary, Values::kAnyBits, Values::kAnyBits}), random);
  add_specials(problem.in, random);
  problem.in.memory().forbid_writes();
  return problem;
}

}  // namespace widen::verify
