#include "schedules/cpu/reduce/reduce.h"

#include <algorithm>

#include "schedules/cpu/transpose.h"

namespace widen {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::Stage;
using Halide::TailStrategy;
using Halide::Var;

// for each step: for each of `lines`: all of `across`, in registers
//
// Paired steps use a dot instruction, if there is one. Only the pass's last update is unrolled.
void schedule_pass(LanePass &pass, const Var &across, int unrolled, int lines = 1) {
  const Var line = ReduceVars().line;
  pass.lanes.vectorize(across);
  if (lines > 1) pass.lanes.unroll(line);
  const int updates = pass.lanes.num_update_definitions();
  for (int index = 0; index < updates; ++index) {
    const Halide::RDom &steps = index == 0 ? pass.steps : pass.all_steps;
    Stage update = pass.lanes.update(index).reorder(steps.x, across, steps.y).vectorize(across);
    if (!is_const_one(steps.x.extent())) update.atomic().vectorize(steps.x);
    if (lines > 1) update.reorder(line, steps.y).unroll(line);
    if (index == updates - 1 && unrolled > 1) update.unroll(steps.y, unrolled);
  }
}

// Takes `lines` at a time if there are as many, and otherwise one. Masks would be slower. The
// scalar case comes first, or Halide would keep its values in the vector case's storage.
void vectorize_if_wide(Func output, const Var &vectors, int lines) {
  const Var line = ReduceVars().line;
  const Expr narrow = output.output_buffers()[0].dim(0).extent() < lines;
  output.specialize(narrow).split(line, vectors, line, 1);
  output.split(line, vectors, line, lines, TailStrategy::ShiftInwards).vectorize(line);
}

}  // namespace

TargetCode plan_reduce(const Spec &spec, const Machine &machine) {
  TargetCode code{machine.target, {}, 1U << kAlong | 1U << kDown | 1U << kMerge, {}};
  code.geometry.lanes = kRadix;
  if (spec.op == WIDEN_REDUCE_CUMSUM) return code;
  code.variants |= 1U << kFinish | 1U << kShort | 1U << kTransposed;
  if (selects(spec.op)) code.variants |= 1U << kPeaks;

  // One cache line of each row. More was no faster, and was slower on a shared core.
  int lines = std::max(64 / info(spec.in).bytes(), kRadix);
  int state_bytes = 0;
  for (const Expr &part : Operation(spec, {}).empty_lane(block_shape(spec, kDown))) {
    state_bytes += part.type().bytes();
  }
  while (lines > kRadix && 2 * lines * state_bytes > machine.registers * machine.vector_bytes) {
    lines /= 2;
  }
  code.geometry.panel_columns = lines;
  if (lines > kRadix) code.variants |= 1U << kWide;
  return code;
}

// for each line, for each bundle of blocks:
//   for each block: for each step: all its lanes, in registers
//   for each block: combine its lanes
//
// Memory is read strictly in order. Reading two neighbouring blocks side by side would hide the
// additions' latency, but it costs the prefetcher two thirds of its speed. Several `lines` lie far
// apart, and take each step together.
void schedule_blocks_along(BlockStages &stages, const Operation &operation, int lines) {
  const Spec &spec = operation.spec();
  const auto [line, block, lane] = ReduceVars();
  const Var bundles("bundles");
  Func partials = stages.partials.values;
  LanePass &pass = stages.passes.front();
  // Float lanes are combined in a scalar chain. Narrow types leave too little time for that, so the
  // chains of a few blocks overlap. More would pause the reading for too long.
  const bool chained = stages.blocks.types()[0].is_float() || stages.blocks.outputs() > 1;
  const int bundle = chained && info(spec.in).bytes() < 4 ? 4 : 1;

  partials.split(block, bundles, block, bundle, TailStrategy::GuardWithIf);
  if (lines == 1) {
    partials.reorder(block, bundles, line);
  } else {
    partials.bound(line, 0, lines).reorder(block, line, bundles);
  }
  stages.lanes.compute_at(partials, bundles)
      .reorder_storage(lane, line, block)
      .bound(lane, 0, block_shape(spec, kAlong).lanes)
      .bound_storage(block, bundle)
      .reorder(lane, line, block)
      .vectorize(lane);
  stages.lanes.update().reorder(lane, stages.rest);

  pass.lanes.compute_at(stages.lanes, block).reorder_storage(lane, line, block);
  const int unrolled = order_matters(spec) ? kRadix : 4 / lines;
  schedule_pass(pass, lane, unrolled, lines);
  if (lines > 1) stages.lanes.unroll(line);

  stages.blocks.compute_at(partials, block);
  if (chained) {
    stages.blocks.update().unroll(stages.each_lane);
  } else {
    stages.blocks.update().atomic().vectorize(stages.each_lane);
  }
}

// for each block, for each bundle of lanes:
//   for each pass but the last, for each lane, for each vector of lines:
//     8 steps in registers, to L2
//   for each lane, for each vector of lines:
//     8 steps in registers; combine with the block's running result, in L1 or L2
//
// The rows of one lane's steps are followed by those of the next lane. So where a row is taken
// whole, each of the 8 streams runs on unbroken through the bundle. With one pass, all lanes are
// one bundle. With more, a larger bundle's sums would leave L2 before the next pass came for them.
void schedule_blocks_down(BlockStages &stages, const Operation &operation, int lines) {
  const auto [line, block, lane] = ReduceVars();
  const Var vectors("vectors");
  const auto in_vectors = [&, line = line](Stage stage) {
    return stage.split(line, vectors, line, lines, TailStrategy::RoundUp).vectorize(line);
  };
  const Func &partials = stages.partials.values;
  in_vectors(partials);
  in_vectors(stages.blocks.compute_at(partials, block));
  in_vectors(stages.blocks.update()).reorder(line, vectors, stages.each_lane);
  const Halide::RVar bundles("bundles");
  if (stages.passes.size() > 1) {
    stages.blocks.update()
        .split(stages.each_lane, bundles, Halide::RVar("member"), kLanesInBundle,
               TailStrategy::GuardWithIf)
        .never_partition(bundles);
  }
  stages.lanes.compute_at(stages.blocks, vectors).vectorize(line);
  stages.lanes.update().reorder(line, stages.rest).vectorize(line);
  for (LanePass &pass : stages.passes) {
    Func consumer = stages.blocks;
    if (&pass != &stages.passes.back()) {
      consumer = pass.lanes.in().compute_at(stages.blocks, bundles);
      in_vectors(consumer);
    }
    pass.lanes.compute_at(consumer, vectors);
    const int steps = operation.takes_pairs() ? kStreams / 2 : kStreams;
    schedule_pass(pass, line, steps);
  }
}

// for each vector of lines: for each position: in registers; then narrow and store
void schedule_short(BlockStages &stages, Func results, int lines) {
  const Var line = ReduceVars().line;
  const Var vectors("vectors");
  results.split(line, vectors, line, lines, TailStrategy::RoundUp).vectorize(line);
  stages.blocks.compute_at(results, vectors).vectorize(line);
  stages.blocks.update().reorder(line, stages.each_lane).vectorize(line);
  stages.lanes.compute_at(stages.blocks, stages.each_lane).vectorize(line);
  stages.lanes.update().reorder(line, stages.rest).vectorize(line);
  LanePass &pass = stages.passes.front();
  pass.lanes.compute_at(stages.blocks, stages.each_lane);
  schedule_pass(pass, line, 1);
}

Sequence transpose_lines(const Sequence &elements, const Func &results, const Machine &machine) {
  const auto [line, position, lane] = ReduceVars();
  const Var across("across");
  const Var along("along");
  const Var row("row");
  const int side = std::min(kTransposedSide, machine.vector_bytes / elements.values.type().bytes());
  Func transposed("transposed");
  const Halide::LoopLevel level(transposed, across);
  Func square("square");
  square(lane, row, across, along) = elements.values(across * side + row, along * side + lane);
  schedule_square(square, side, side, level);
  square.unroll(row);
  transposed(line, position) = transpose_square(square, side, level)(line % side, position % side,
                                                                     line / side, position / side);
  transposed.compute_at({results, Var("vectors")}).store_in(Halide::MemoryType::Stack);
  transposed.bound_extent(line, kRadix).bound_storage(position, kTransposedLength);
  transposed.bound(position, 0, (elements.count + side - 1) / side * side);
  transposed.tile(line, position, across, along, lane, row, side, side, TailStrategy::RoundUp);
  transposed.vectorize(lane).unroll(row).never_partition_all();
  return {transposed, elements.count};
}

void schedule_merge(Func merged, const Func &output, const Machine &machine) {
  const Var line = ReduceVars().line;
  const Var vectors("vectors");
  vectorize_if_wide(output, vectors, machine.vector_bytes / 4);
  merged.compute_at(output, vectors).vectorize(line).update().vectorize(line);
}

void schedule_finish(const Func &results, const Machine &machine) {
  vectorize_if_wide(results, Var("vectors"), machine.vector_bytes / 4);
}

void schedule_lines_in_parallel(Func out, const std::vector<Func> &stages) {
  const Var line = ReduceVars().line;
  out.parallel(line);
  for (Func stage : stages) stage.compute_at(out, line);
}

}  // namespace widen
