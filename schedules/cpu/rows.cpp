//   for strip of rows
//     for each pass, for row
//       a sum:     for block: 16 lanes, in registers; then add the lanes, and the blocks
//       or a row:  for vector                                            L1, or L2 if it is long
//     for row: if it is a rare one, its passes again
//     for row, for vector: out
#include "schedules/cpu/rows.h"

#include "runtime/tables/reduce_variants.h"

namespace widen {

using namespace Halide;

namespace {

// A lone row has no loop of its own.
Var innermost(const Func &of_rows) {
  return of_rows.dimensions() > 0 ? of_rows.args().front() : Var::outermost();
}

class Skipper : public Internal::IRMutator {
 public:
  Skipper(const Func &flag, const Func &work) : flag_(flag.name()), work_(work.name()) {}

 private:
  using IRMutator::visit;

  Internal::Stmt visit(const Internal::ProducerConsumer *op) override {
    if (!op->is_producer || op->name != work_) return IRMutator::visit(op);
    const Expr flag = Internal::Load::make(UInt(8), flag_, 0, {}, {}, Internal::const_true(), {});
    return Internal::IfThenElse::make(flag != 0, op);
  }

  std::string flag_, work_;
};

}  // namespace

void skip_unless(Halide::Pipeline pipeline, const Func &flag, const Func &work) {
  pipeline.add_custom_lowering_pass(new Skipper(flag, work));
}

void schedule_row_sum(RowSum sum, const Func &consumer) {
  const Var lane = RowVars().lane;
  const auto hold = [](Func held, const LoopLevel &level, size_t first_fixed) {
    const std::vector<Var> axes = held.args();
    for (size_t at = first_fixed; at < axes.size(); ++at) held.bound_extent(axes[at], 1);
    held.compute_at(level).store_in(MemoryType::Stack);
    for (int at = 0; at < held.num_update_definitions(); ++at)
      held.update(at).never_partition_all();
  };
  LoopLevel level(consumer, innermost(consumer));
  for (auto merged = sum.merges.rbegin(); merged != sum.merges.rend(); ++merged) {
    hold(*merged, level, 0);
    level = LoopLevel(*merged, merged->rvars(0).front());
  }
  hold(sum.lanes, level, 1);
  sum.lanes.bound(lane, 0, kRadix).vectorize(lane);
  sum.lanes.update().reorder(lane, sum.steps).vectorize(lane);
}

void schedule_row_largest(RowLargest peak, const LoopLevel &level) {
  const Var lane = RowVars().lane;
  peak.largest.compute_at(level).update().unscheduled();
  peak.largest.store_in(MemoryType::Stack);
  if (peak.largest.dimensions() > 0)
    peak.largest.bound_storage(innermost(peak.largest), kMostStripRows);
  peak.lanes.compute_at(peak.largest, innermost(peak.largest)).vectorize(lane);
  peak.lanes.update().reorder(lane, peak.steps).vectorize(lane);
}

void schedule_scan(VisibleScan scan, const LoopLevel &level) {
  scan.numbers.compute_at(level).store_in(MemoryType::Heap);
  scan.positions.compute_at(level).store_in(MemoryType::Heap).update().unscheduled();
  scan.positions.vectorize(RowVars().position, kRadix, TailStrategy::RoundUp);
}

void specialize_each(const Func &out, const std::vector<Expr> &flags) {
  std::vector<Stage> cases = {out};
  for (const Expr &flag : flags) {
    for (size_t at = cases.size(); flag.defined() && !is_const(flag) && at-- > 0;)
      cases.push_back(cases[at].specialize(flag));
  }
}

TargetCode plan_rows(const Spec & /*spec*/, const Machine &machine) {
  TargetCode code{machine.target, {}, 1, {}};
  code.geometry.lanes = machine.vector_bytes / 4;
  return code;
}

void schedule_rows(const RowInputs &inputs, const RowStages &stages, const Machine &machine,
                   bool threaded, Func out) {
  const Var position = RowVars().position;
  const Var strip("strip");
  const int lanes = std::min(kRadix, 2 * machine.vector_bytes / 4);
  const Expr rows = clamp(kStripElements / max(inputs.length, 1), 1, kMostStripRows);
  out.split(inputs.row, strip, inputs.row, rows, TailStrategy::GuardWithIf);
  out.vectorize(position, lanes, TailStrategy::GuardWithIf);
  out.never_partition(strip, inputs.row);
  if (threaded) out.parallel(strip);
  const auto keep = [&](Func of_row, const LoopLevel &level) {
    of_row.compute_at(level).store_in(MemoryType::Stack).bound_storage(inputs.row, kMostStripRows);
  };
  const auto place = [&](const RowPasses &passes, const LoopLevel &level) {
    for (const RowLargest &peak : passes.peaks) schedule_row_largest(peak, level);
    for (const VisibleScan &scan : passes.scans) schedule_scan(scan, level);
    for (Func kept : passes.rows) {
      kept.compute_at(level).store_in(MemoryType::Heap).align_storage(position, kRadix);
      kept.vectorize(position, machine.vector_bytes, TailStrategy::GuardWithIf);
    }
    for (const auto &[total, sum] : passes.sums) {
      keep(total, level);
      schedule_row_sum(sum, total);
    }
    for (const Func &value : passes.values) keep(value, level);
  };
  place(stages.every_row, {out, strip});
  for (auto [total, sum] : stages.every_row.sums) {
    // Short rows would spend their time on the loops that merge blocks.
    for (const int most : {kBlock, kBlock * kRadix})
      total.specialize(inputs.length <= most).specialize(inputs.length % kRadix == 0);
  }
  for (Func value : stages.every_row.values)
    value.vectorize(inputs.row, machine.vector_bytes / 4, TailStrategy::GuardWithIf);
  keep(stages.choice, {out, strip});
  LoopLevel level(stages.choice, inputs.row);
  for (const RareCase &rare : stages.rare) {
    Func(rare.applies).compute_at(level);
    keep(rare.values, level);
    level = LoopLevel(rare.values, inputs.row);
    place(rare.passes, level);
  }
}

}  // namespace widen
