#include "apps/harness/operation.h"
#include "apps/harness/cast/problem.h"
#include "apps/harness/values.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/cast_spec.h"
#include "runtime/tables/extents.h"

namespace widen::harness {
namespace {

Shape draw_cast_shape(bool large, Random &random) {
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

// A value too large for the format would be refused, so it becomes one that only just fits.
void make_fit(const Tensor &in, widen_type format) {
  const double most = std::min(block_overflow(format) * 0.99, in.type() == WIDEN_F16 ? 65504 : 1e9);
  for (char *element : in.elements()) {
    const double value = reference::load_double(in.type(), element);
    if (std::abs(value) > most)
      reference::store_double(in.type(), std::copysign(most, value), element);
  }
}

std::unique_ptr<Problem> draw_cast(const Spec &spec, const Sizes &sizes, Random &random) {
  Shape shape = draw_cast_shape(sizes.large, random);
  std::optional<int> axis;
  if (has_block_format(spec)) {
    if (shape.empty()) shape = {1};
    axis = shape.size() > 1 && !sizes.large && random.one_in(4) ? -2 : -1;
    const int64_t record = info(is_block(spec.in) ? spec.in : spec.out).record_elements;
    shape.end()[*axis] = round_up(shape.end()[*axis], record);
  }
  auto problem = std::make_unique<CastProblem>();
  problem->in =
      draw_layout(random, spec.in, shape, Role::kInput, is_block(spec.in) ? axis : std::nullopt);
  problem->out =
      draw_layout(random, spec.out, shape, Role::kOutput, is_block(spec.out) ? axis : std::nullopt);
  Values values = random.pick({Values::kOrdinary, Values::kAnyBits, Values::kAnyBits});
  // Among any bits, one value of a group dwarfs the rest.
  if (is_block(spec.out) && !random.one_in(4))
    values = random.pick({Values::kOrdinary, Values::kSmall, Values::kTiny});
  fill(problem->in, values, random);
  add_specials(problem->in, random);
  if (is_block(spec.out)) make_fit(problem->in, spec.out);
  problem->in.memory().forbid_writes();
  return problem;
}

Workload cast_workload(const Spec &spec, const Dimensions &dimensions) {
  const auto problem = std::make_shared<CastProblem>();
  problem->in = ordinary(spec.in, dimensions.shape);
  problem->out = Tensor(spec.out, dimensions.shape);
  return reading(problem, problem->in);
}

}  // namespace

const Operation kCastOperation = {"--in f32 --out bf16 --name to_bf16", draw_cast, cast_workload};

}  // namespace widen::harness
