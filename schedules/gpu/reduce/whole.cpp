// Each level of the contract's tree is a kernel, and its results pass through device memory.
#include "schedules/gpu/whole.h"
#include "runtime/tables/gpu_program.h"

namespace widen::gpu {
namespace {

using namespace Halide;

// Gives a thread to each value of `loops`, and neighbouring threads to neighbours in the first.
// The grid has two axes, since Vulkan promises only 65535 blocks along one.
Var spread(Stage stage, const std::vector<VarOrRVar> &loops) {
  constexpr int kBlocksDown = 16;
  const bool reduces = loops[0].is_rvar;
  const auto named = [&](const char *name) { return VarOrRVar(name, reduces); };
  VarOrRVar all = loops[0];
  stage.reorder(loops);
  for (size_t at = 1; at < loops.size(); ++at) {
    stage.fuse(all, loops[at], named("all"));
    all = named("all");
  }
  stage.split(all, named("across"), named("thread"), kBlocksDown * kThreads,
              TailStrategy::GuardWithIf);
  stage.split(named("thread"), named("down"), named("thread"), kThreads);
  stage.gpu_threads(named("thread")).never_partition_all();
  // CUDA allows most blocks along the inner axis, but Halide will not reorder RVars.
  if (!reduces) stage.reorder(named("across"), named("down"));
  stage.gpu_blocks(named("across")).gpu_blocks(named("down"));
  return Var("thread");
}

}  // namespace

LoopLevel schedule_elements(Func each) {
  const std::vector<Var> axes = each.args();
  return {each, spread(each.compute_root(), {axes.begin(), axes.end()})};
}

BlockStages whole_blocks(const Operation &operation, const Sequence &elements) {
  return reduce_blocks(operation, elements, {kRadix, kRadix},
                       {kRadix, kRadix, false, cast<int64_t>(0)});
}

void schedule_whole_tree(BlockStages &stages, const std::vector<Func> &levels, const Func &out) {
  const auto [line, block, lane] = ReduceVars();
  Func lanes = stages.lanes.in().compute_root().reorder_storage(lane, block, line);
  const LoopLevel thread(lanes, spread(lanes, {lane, block, line}));
  stages.lanes.compute_at(thread);
  stages.passes[0].lanes.compute_at(thread);
  stages.blocks.compute_at(schedule_elements(levels[0])).update().never_partition_all();
  for (size_t at = 1; at < levels.size(); ++at) {
    Func merged = levels[at];
    merged.compute_at(schedule_elements(at + 1 < levels.size() ? merged.in() : out));
  }
}

void schedule_whole_scan(ScanStages &stages, const Func &out) {
  const auto [line, position, lane] = ReduceVars();
  for (size_t level = 0; level < stages.running.size(); ++level) {
    Func running = stages.running[level];
    spread(running.compute_root().reorder_storage(position, line), {position, line});
    // Bundles of 16 share no element, which Halide cannot prove.
    spread(running.update().allow_race_conditions(), {stages.runs[level].y, line});
  }
  schedule_elements(out);
}

}  // namespace widen::gpu
