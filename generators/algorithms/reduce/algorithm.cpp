#include "generators/algorithms/reduce/algorithm.h"

#include <string>

namespace widen {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::FuncRef;
using Halide::RDom;
using Halide::Tuple;

// For a read that its loop's condition keeps within the sequence.
FuncRef within(const Sequence &sequence, const Expr &line, const Expr &position) {
  return sequence.values(line, unsafe_promise_clamped(position, 0, sequence.count - 1));
}

Expr nodes(const Expr &count, const Expr &size) {
  return (count - 1) / size + 1;
}

}  // namespace

Sequence merge_neighbours(const Operation &operation, const Sequence &partials) {
  const auto [line, node, lane] = ReduceVars();
  RDom place(0, kRadix, "place");
  place.where(node * kRadix + place < partials.count);
  Func merged("merged");
  merged(line, node) = Tuple(operation.empty_partial());
  merged(line, node) = Tuple(operation.combine(
      state_of(merged(line, node)), state_of(within(partials, line, node * kRadix + place))));
  return {merged, nodes(partials.count, kRadix)};
}

BlockStages reduce_blocks(const Operation &operation, const Sequence &elements, BlockShape shape,
                          const BlockPlan &plan) {
  const ReduceVars vars;
  const auto &[line, block, lane] = vars;
  BlockStages stages;

  // A step is one element for each lane. Where two steps can be taken as one, they are.
  const int together = operation.takes_pairs() ? 2 : 1;
  const Expr whole = elements.count / (plan.lanes * together) - block * (shape.depth / together);
  const auto at = [&](const Expr &step, const Expr &place) -> Expr {
    return within(elements, vars.line, (vars.position * shape.depth + step) * plan.lanes + place);
  };
  State so_far = operation.empty_lane(shape);
  for (int first = 0; first < shape.depth; first += plan.steps_per_pass) {
    Func pass("pass_" + std::to_string(stages.passes.size()));
    pass(line, lane, block) = Tuple(so_far);
    so_far = state_of(pass(line, lane, block));
    const auto take_steps = [&](const Expr &end, const Expr &condition) {
      RDom steps(0, together, first / together, plan.steps_per_pass / together, "steps");
      if (end.defined()) steps.where(steps.y < end);
      if (condition.defined()) steps.where(condition);
      const Expr place =
          plan.pairs_neighbours ? vars.lane * together + steps.x : vars.lane + steps.x * plan.lanes;
      pass(vars.line, vars.lane, vars.position) =
          Tuple(operation.take(so_far, at(steps.y * together, place), steps.y));
      return steps;
    };
    const Expr full = whole >= (first + plan.steps_per_pass) / together;
    stages.passes.push_back({pass, take_steps(whole, plan.full_passes_apart ? !full : Expr()), {}});
    if (plan.full_passes_apart) stages.passes.back().all_steps = take_steps({}, full);
  }
  RDom &rest = stages.rest = RDom(0, together, "rest");
  rest.where(whole < shape.depth / together);
  rest.where(lane < elements.count % (plan.lanes * together) - rest * plan.lanes);
  const Expr step = whole * together + rest;
  Func &lanes = stages.lanes;
  lanes(line, lane, block) = Tuple(so_far);
  lanes(line, lane, block) =
      Tuple(operation.take(state_of(lanes(line, lane, block)), at(step, lane), step));

  const RDom &each = stages.each_lane = RDom(0, plan.lanes, "each_lane");
  const State next =
      operation.lane_to_block(state_of(lanes(line, each, block)), shape, each, plan.lanes);
  stages.blocks(line, block) = Tuple(operation.empty_block(shape));
  stages.blocks(line, block) = Tuple(operation.combine(state_of(stages.blocks(line, block)), next));

  const Expr size = plan.lanes * shape.depth;
  stages.partials = {Func("partials"), nodes(elements.count, size)};
  stages.partials.values(line, block) = Tuple(
      operation.block_to_partial(state_of(stages.blocks(line, block)), plan.origin + block * size));
  return stages;
}

ScanStages scan(const Operation &operation, const Sequence &elements, int levels,
                const Sequence &carries) {
  const auto [line, position, lane] = ReduceVars();
  const auto add = [&](const Expr &a, const Expr &b) { return operation.combine({a}, {b})[0]; };
  const Expr zero = operation.empty_partial()[0];
  ScanStages stages;

  Expr node = add(zero, operation.widen(elements.values(line, position)));
  Expr count = elements.count;
  Expr sum;
  for (int level = 0; level < levels; ++level) {
    const Sequence running{Func("running_" + std::to_string(level)), count};
    RDom run(1, kRadix - 1, 0, nodes(count, kRadix), "run");
    const Expr at = unsafe_promise_clamped(run.y * kRadix + run.x, 1, count - 1);
    run.where(run.y * kRadix + run.x < count);
    running.values(line, position) = node;
    running.values(line, at) = add(running.values(line, at - 1), running.values(line, at));

    // An element adds, from each higher level, the earlier siblings of the node that holds it.
    const Expr holder = position / (1 << (4 * level));
    const Expr earlier =
        select(holder % kRadix == 0, zero, running.values(line, max(holder - 1, 0)));
    sum = level == 0 ? running.values(line, position) : add(earlier, sum);
    node = running.values(line, min(position * kRadix + kRadix - 1, count - 1));
    if (level == levels - 1) stages.total(line) = running.values(line, count - 1);
    count = nodes(count, kRadix);
    stages.running.push_back(running.values);
    stages.runs.push_back(run);
  }

  stages.sums(line, position) = sum;
  if (carries.count.defined()) {
    const RDom &each = stages.each_carry = RDom(0, carries.count, "each_carry");
    stages.sums(line, position) = add(carries.values(line, each), stages.sums(line, position));
  }
  stages.results(line, position) = operation.finish({stages.sums(line, position)}, {});
  return stages;
}

}  // namespace widen
