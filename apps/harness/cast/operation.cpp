#include "apps/harness/operation.h"
#include "apps/harness/cast/problem.h"
#include "apps/harness/compare.h"
#include "apps/harness/values.h"
#include "runtime/reference/activation.h"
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

void draw_steps(const Spec &spec, CastProblem &problem, Random &random) {
  problem.activation = spec.activation != kAnyActivation
                           ? spec.activation
                           : static_cast<widen_activation>(random.between(0, kAnyActivation - 1));
  if (spec.gate == 0 || random.one_in(3)) return;
  Shape shape = problem.out.shape();
  if (!shape.empty() && random.one_in(3)) (random.one_in(2) ? shape.front() : shape.back()) = 1;
  const bool in_place = spec.gate == spec.out && random.one_in(4);
  problem.gate = in_place ? problem.out : draw_layout(random, spec.gate, shape, Role::kInput);
  fill(problem.gate, Values::kOrdinary, random);
  add_specials(problem.gate, random);
  if (!in_place) problem.gate.memory().forbid_writes();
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
  draw_steps(spec, *problem, random);
  const bool in_place = spec.in == spec.out && random.one_in(4);
  if (in_place) problem->in = problem->out;
  fill(problem->in, values, random);
  // Ordinary values reach only 4, where no activation has come to its limit.
  if (spec.activation != 0 && random.one_in(3)) scale_values(problem->in, 27);
  add_specials(problem->in, random);
  if (is_block(spec.out)) make_fit(problem->in, spec.out);
  if (!in_place) problem->in.memory().forbid_writes();
  return problem;
}

Workload cast_workload(const Spec &spec, const Dimensions &dimensions) {
  const auto problem = std::make_shared<CastProblem>();
  problem->in = ordinary(spec.in, dimensions.shape);
  problem->gate = ordinary(spec.gate, dimensions.shape);
  problem->activation = spec.activation != kAnyActivation ? spec.activation : WIDEN_ACTIVATION_SILU;
  problem->out = Tensor(spec.out, dimensions.shape);
  return reading(problem, problem->in);
}

}  // namespace

std::string CastProblem::text() const {
  Text name;
  if (activation != 0) add_choice(name.add(", "), kActivationChoices, activation);
  return tensors_text({{"in", in}, {"gate", gate}, {"out", out}}) + name.c_str();
}

std::vector<double> CastProblem::tolerances(const Tensor &expected, widen_target target) const {
  if (target != WIDEN_TARGET_VULKAN || (activation == 0 && !gate.present())) return {};
  const std::vector<double> ins = in.values();
  const std::vector<double> gates =
      (gate.present() ? gate.broadcast_to(in.shape()) : gate).values_or(1);
  std::vector<double> found = expected.values();
  for (size_t at = 0; at < found.size(); ++at) {
    const double value = std::abs(reference::activate(activation, static_cast<float>(ins[at])));
    const double factor = std::abs(gates[at % gates.size()]);
    const double bound = 16 * kF32Spacing * (value + kF32Floor * 128) * (factor + kF32Floor);
    found[at] = value * factor < 0x1p127 ? bound + kF32Floor + spacing(info(out.type()), found[at])
                                         : kAnyValue;
  }
  return found;
}

const Operation kCastOperation = {"--in f32 --out bf16 --name to_bf16", draw_cast, cast_workload};

}  // namespace widen::harness
