// Reductions. Their blocks of threads cover units: elements, or bundles of a line's
// positions. runtime/ops/reduce/gpu.cpp chains the kernels into the contract's tree.
#include "generators/algorithms/reduce/algorithm.h"
#include "schedules/gpu/elements.h"

namespace widen::gpu {
namespace {

using namespace Halide;

constexpr BlockShape kShape{kRadix, kRadix};

// A bundle of `size` positions in one line.
struct Unit {
  Unit(Kernel &kernel, const Expr &number, int size)
      : kernel(kernel),
        x(kernel.unit(number, 0)),
        y(kernel.unit(number, 1)),
        exists(kernel.has_unit(number)),
        first(x * size) {
    const Expr left = WIDEN_FIELD(kernel, kernel.index_type(), count) - first;
    count = select(exists, cast<int32_t>(min(left, size)), 0);
  }

  Expr load(int tensor, Type type, const Expr &position) const {
    return Kernel::load(tensor, type, kernel.offset(tensor, first + kernel.index(position), y),
                        position < count);
  }
  Expr store(int tensor, const Expr &position, const Expr &value) const {
    return Kernel::store(tensor, kernel.offset(tensor, first + kernel.index(position), y), value,
                         position < count);
  }
  Expr store_partial(const State &state, const Expr &wanted) const {
    const auto part = [&](int tensor, const Expr &value) {
      return Kernel::store(tensor, kernel.offset(tensor, x, y), value, exists && wanted);
    };
    const Expr value = part(kNextPartials, state[0]);
    return state.size() == 1 ? value : value + part(kNextSeconds, state[1]);
  }

  Kernel &kernel;
  Expr x, y, exists, first, count;
};

// To the algorithm, each unit is a line of one block. With `by_lanes`, the threads load their
// units into shared memory together, each sums one lane, and the lanes are combined in order.
std::pair<int, int> schedule_blocks(Kernel &kernel, const Operation &operation, bool by_lanes) {
  const ReduceVars vars;
  const auto &[line, position, lane] = vars;
  // Of 8-byte elements, half as many fit in shared memory.
  const int units = !by_lanes ? kThreads : kRadix / (info(kernel.spec.in).bytes() == 8 ? 2 : 1);
  const Unit unit(kernel, line, kBlock);
  Sequence elements{Func("elements"), unit.count};
  elements.values(line, position) = unit.load(kElements, storage_type(kernel.spec.in), position);
  const BlockPlan plan{kRadix, kRadix, false, cast<int64_t>(unit.first)};
  BlockStages stages = reduce_blocks(operation, elements, kShape, plan);
  const Expr own = min(kernel.thread, units - 1);
  kernel.define_work(
      Unit(kernel, own, kBlock)
          .store_partial(state_of(stages.partials.values(own, 0)), kernel.thread < units));
  stages.blocks.compute_at(kernel.thread_level()).update().never_partition_all();
  Func pass = stages.passes[0].lanes;
  if (!by_lanes) {
    stages.lanes.compute_at(stages.blocks, stages.each_lane);
    pass.compute_at(stages.blocks, stages.each_lane);
    return {units, 0};
  }
  Func lanes = stages.lanes.in();
  lanes.compute_at(kernel.block_level()).store_in(MemoryType::GPUShared);
  lanes.bound(line, 0, units).bound(lane, 0, kRadix).bound(position, 0, 1);
  lanes.reorder(lane, line).fuse(lane, line, kernel.thread).gpu_threads(kernel.thread);
  stages.lanes.compute_at(lanes, kernel.thread);
  pass.compute_at(lanes, kernel.thread);
  Func staged = elements.values;
  staged.compute_at(kernel.block_level()).store_in(MemoryType::GPUShared);
  staged.bound(line, 0, units).bound(position, 0, kBlock);
  // The padding keeps the lanes of neighbouring units off each other's banks.
  staged.reorder_storage(position, line).bound_storage(position, kBlock + kRadix);
  staged.unroll(line).gpu_threads(position);
  return {units, 0};
}

std::pair<int, int> schedule_combine(Kernel &kernel, const Operation &operation) {
  const ReduceVars vars;
  const Unit unit(kernel, vars.line, kRadix);
  State parts;
  for (const Expr &part : operation.empty_partial()) {
    parts.push_back(unit.load(parts.empty() ? kPartials : kSeconds, part.type(), vars.position));
  }
  Func partials("partials");
  partials(vars.line, vars.position) = Tuple(parts);
  Func merged = merge_neighbours(operation, {partials, unit.count}).values;
  const State state = state_of(merged(kernel.thread, 0));
  const Unit own(kernel, kernel.thread, kRadix);
  const Expr is_last = kernel.extent(0) == 1;
  const Expr result = operation.finish(state, WIDEN_FIELD(kernel, kernel.index_type(), length));
  kernel.define_work(
      own.store_partial(state, !is_last) +
      Kernel::store(kResults, kernel.offset(kResults, 0, own.y), result, own.exists && is_last));
  merged.compute_at(kernel.thread_level());
  return {kThreads, 0};
}

// A thread scans 16 elements, or 16 totals of the level below, in registers.
std::pair<int, int> schedule_scan(Kernel &kernel, int variant) {
  const ReduceVars vars;
  const auto &[line, position, lane] = vars;
  Spec spec = kernel.spec;
  if (variant == kCombine) spec.in = spec.out = spec.acc;
  const Unit unit(kernel, line, kRadix);
  Sequence elements{Func("elements"), kRadix};
  elements.values(line, position) =
      unit.load(variant == kCombine ? kPartials : kElements, storage_type(spec.in), position);
  const Operation operation(spec, kernel.conversions());
  Sequence carries;
  if (variant == kScan) {
    // From each level: the running sum of the earlier siblings of the node that holds this unit.
    carries = {Func("carries"), WIDEN_FIELD(kernel, Int(32), levels)};
    const Expr holder = unit.x >> kernel.index(4 * position);
    const Expr at = kernel.index(position) * kernel.extent(0) + holder - 1;
    carries.values(line, position) =
        Kernel::load(kPartials, operation.empty_partial()[0].type(),
                     kernel.offset(kPartials, at, unit.y), unit.exists && holder % kRadix != 0);
  }
  ScanStages stages = scan(operation, elements, 1, carries);
  const Unit own(kernel, kernel.thread, kRadix);
  const Expr result = stages.results(kernel.thread, kernel.item);
  const State total = {stages.total(kernel.thread)};
  if (variant == kByThread) {
    kernel.define_work(own.store_partial(total, Internal::const_true()));
  } else if (variant == kScan) {
    kernel.define_work(own.store(kResults, kernel.item, result), kRadix);
    stages.sums.compute_at(kernel.thread_level()).unroll(position);
    stages.sums.update().reorder(position, stages.each_carry).unroll(position);
  } else {
    kernel.define_work(own.store(kPartials, kernel.item, result) +
                           own.store_partial(total, kernel.item == 0 && kernel.extent(0) > 1),
                       kRadix);
  }
  kernel.work.unroll(kernel.item);
  Func running = stages.running[0];
  running.compute_at(kernel.thread_level()).bound(position, 0, kRadix).unroll(position);
  running.update().unroll(stages.runs[0].x);
  return {kThreads, 0};
}

}  // namespace

std::pair<int, int> schedule_reduce(Kernel &kernel, int variant, const Tuning & /*tuning*/) {
  if (variant == kCopy)
    return schedule_elementwise(kernel, [](const Expr &element, auto &&...) { return element; });
  if (kernel.spec.op == WIDEN_REDUCE_CUMSUM) return schedule_scan(kernel, variant);
  const Operation operation(kernel.spec, kernel.conversions());
  return variant == kCombine ? schedule_combine(kernel, operation)
                             : schedule_blocks(kernel, operation, variant == kByLanes);
}

}  // namespace widen::gpu
