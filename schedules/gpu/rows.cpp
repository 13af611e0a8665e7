// Softmax and the norms. A block of threads takes one row, and reads it again for each pass.
//
//   the largest:  each thread takes every 256th element
//   a sum:        for each 16 blocks of the row: a thread for each of their lanes
//                 and one thread adds those in order
//   out:          each thread takes every 256th element
#include "schedules/gpu/rows.h"

#include "generators/algorithms/rows/operations.h"
#include "runtime/tables/reduce_variants.h"
#include "schedules/gpu/rows_visible.h"

namespace widen::gpu {
namespace {

using namespace Halide;

// From this axis on, only one coordinate is in use.
void hold(Func held, const LoopLevel &level, size_t first_fixed) {
  const std::vector<Var> axes = held.args();
  for (size_t at = first_fixed; at < axes.size(); ++at) held.bound_extent(axes[at], 1);
  held.compute_at(level).store_in(MemoryType::GPUShared).never_partition_all();
  for (int at = 0; at < held.num_update_definitions(); ++at) held.update(at).never_partition_all();
}

}  // namespace

void schedule_largest(const Kernel &kernel, RowLargest peak) {
  const Var lane = RowVars().lane;
  hold(peak.largest, kernel.block_level(), 0);
  Func lanes = peak.lanes.in();
  hold(lanes, kernel.block_level(), 1);
  lanes.bound(lane, 0, kThreads).gpu_threads(lane);
  peak.lanes.compute_at(lanes, lane).update().never_partition_all();
}

void schedule_sum(const Kernel &kernel, const Func &value, RowSum sum) {
  const auto [position, lane, part] = RowVars();
  hold(value, kernel.block_level(), 0);
  LoopLevel level = kernel.block_level();
  for (auto merged = sum.merges.rbegin(); merged != sum.merges.rend(); ++merged) {
    hold(*merged, level, 0);
    level = LoopLevel(*merged, merged->rvars(0).front());
  }
  hold(sum.lanes, LoopLevel(sum.merges.front(), Var::outermost()), 2);
  sum.lanes.bound(lane, 0, kRadix).bound_extent(part, kRadix);
  sum.lanes.update().reorder(sum.steps, lane, part);
  for (Stage stage : {Stage(sum.lanes), sum.lanes.update()}) {
    // Only a split tells Halide how many threads this takes.
    stage.split(part, Var("once"), part, kRadix, TailStrategy::GuardWithIf);
    stage.fuse(lane, part, kernel.thread).gpu_threads(kernel.thread);
  }
}

std::pair<int, int> schedule_rows(Kernel &kernel, int variant, const Tuning & /*tuning*/) {
  kernel.is_strict = true;
  const Spec &spec = kernel.spec;
  RowInputs inputs;
  inputs.spec = spec;
  inputs.conversions = kernel.conversions();
  inputs.length = WIDEN_FIELD(kernel, Int(32), count);
  inputs.peak_lanes = kThreads;
  inputs.eps = WIDEN_FIELD(kernel, Float(32), alpha);
  const auto offset = [&](RowTensor tensor, const Expr &position) {
    return kernel.offset(tensor, position, kernel.block(1));
  };
  inputs.element = [&](const Expr &position) {
    return Kernel::load(kRowsIn, storage_type(spec.in), offset(kRowsIn, position),
                        position >= 0 && position < inputs.length);
  };
  if (variant == kFindingElements) {
    define_visible(kernel, kVisibleElements, inputs.length,
                   [&](const Expr &position) { return hides(spec.in, inputs.element(position)); });
    return {1, 1};
  }
  if (spec.kind == kSoftmax) inputs.visible = VisibleRow(kernel, kVisibleElements, kernel.block(1));
  const auto vector = [&](RowTensor tensor, widen_type type, Expr &is_present) {
    is_present = kernel.has_tensor(tensor);
    return [&, tensor, type](const Expr &position) {
      return kernel.load_optional(tensor, storage_type(type), offset(tensor, position),
                                  position < inputs.length);
    };
  };
  inputs.weight = vector(kRowWeight, spec.weight, inputs.has_weight);
  inputs.bias = vector(kRowBias, spec.bias, inputs.has_bias);

  Func out("out");
  const RowStages stages = (spec.kind == kNorm ? define_norm : define_softmax)(inputs, out);
  const Expr position = kernel.item * kThreads + kernel.thread;
  kernel.define_work(Kernel::store(kRowsOut, offset(kRowsOut, position), out(position, 0),
                                   position < inputs.length),
                     (inputs.length + kThreads - 1) / kThreads);
  const auto place = [&](const RowPasses &passes) {
    for (const RowLargest &peak : passes.peaks) schedule_largest(kernel, peak);
    for (const auto &[value, sum] : passes.sums) schedule_sum(kernel, value, sum);
    for (const Func &value : passes.values) hold(value, kernel.block_level(), 0);
  };
  place(stages.every_row);
  for (const RareCase &rare : stages.rare) place(rare.passes);
  if (stages.choice.defined()) hold(stages.choice, kernel.block_level(), 0);
  return {1, 1};
}

}  // namespace widen::gpu
