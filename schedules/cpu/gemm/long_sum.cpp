// A long sum with too few outputs to fill a vector. Its blocks are independent, so each lane takes
// one, and the runtime may give each thread its own stretch of them.
//
//   long                                             totals
//     for vector of blocks                             for block
//       for run of k                                     total += block sum
//         transpose that run of each row and column    out = epilogue(total)
//         for output, for k: multiply-add
#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/packing.h"
#include "schedules/cpu/gemm/tile.h"
#include "schedules/cpu/transpose.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {
namespace {

using namespace Halide;

class LongSum {
 public:
  LongSum(const GemmInputs &inputs, const Machine &machine)
      : inputs_(inputs),
        type_(storage_type(inputs.spec.acc)),
        lanes_(choose_tile(inputs.spec, machine).lanes) {}

  void schedule(Func out) {
    const Func a = transpose(inputs_.a, 0, inputs_.spec.a, inputs_.m);
    const Func b = transpose(inputs_.b, 1, inputs_.spec.b, inputs_.n);
    Products products(inputs_);
    products.at = {lane, n, m, stretch};
    products.a = [&](const Term &term) { return a(lane, term.member, m, term.step, stretch); };
    products.b = [&](const Term &term) { return b(lane, term.member, n, term.step, stretch); };
    products.depth = kFloatBlock;
    products.step_length = kLongRun;
    BlockSums blocks = multiply_accumulate(products);
    const Var block("block");
    out(n, m, block) = blocks.sums(block % lanes_, n, m, block / lanes_, 0, 0);
    out.split(block, stretch, lane, lanes_, TailStrategy::GuardWithIf).reorder(n, m, lane, stretch);
    out.never_partition_all();

    const RDom &r = blocks.terms[0];
    blocks.sums.compute_at(out, stretch).store_in(MemoryType::Heap);
    blocks.sums.bound(lane, 0, lanes_).bound_extent(stretch, 1).vectorize(lane);
    blocks.sums.update().reorder(lane, r.x, n, m, r.y).vectorize(lane).unroll(r.x);
    for (Func operand : {a, b}) operand.compute_at(blocks.sums, r.y).hoist_storage(out, stretch);
  }

 private:
  // (block in the stretch, k in the run, row or column, run, stretch), with zeros past the depth.
  Func transpose(const Parameter &source, int k_axis, widen_type stored, const Expr &extent) const {
    const Var line("line");
    const Var index("index");
    const Var square("square");
    const Var run("run");
    const auto element = [&](const Expr &k) {
      return GemmInputs::read(
          source, k_axis == 0 ? std::vector<Expr>{k, index} : std::vector<Expr>{index, k});
    };
    const auto widened = [&](const Expr &value) {
      return inputs_.conversions.widen(stored, value, type_);
    };
    const Expr first = stretch * lanes_ * kFloatBlock;
    // Lines lie a block apart, which the hardware does not follow. The next stretch is asked for
    // in the order of memory.
    const auto ahead = [&](const Expr &done) {
      return element(first + lanes_ * kFloatBlock + done);
    };
    const Expr dense = is_dense(source, k_axis);
    Func transposed(source.name() + "_transposed");
    const LoopLevel level(transposed, square);

    const auto transposing = [&](bool is_whole) {
      const Expr along = first + line * kFloatBlock + run * kLongRun + square * lanes_ + lane;
      const Expr done = (run * kLongRun + square * lanes_ + line) * lanes_;
      Func lines(source.name() + "_lines");
      lines(lane, line, square, index, run, stretch) =
          widened(is_whole ? prefetching(element(along), ahead(done))
                           : masked(along < inputs_.k, element(along)));
      schedule_square(lines, lanes_, lanes_, level);
      if (is_whole) lines.unroll(line);
      return transpose_square(lines, lanes_, level)(lane, line % lanes_, line / lanes_, index, run,
                                                    stretch);
    };
    const Expr across = first + lane * kFloatBlock + run * kLongRun + line;
    const Expr gathered = select_exactly(
        across < inputs_.k, widened(element(min(across, inputs_.k - 1))), cast(type_, 0));
    transposed(lane, line, index, run, stretch) = select(
        dense && is_whole_stretches(), transposing(true), dense, transposing(false),
        is_whole_stretches(),
        prefetching(widened(element(across)), ahead((run * kLongRun + line) * lanes_)), gathered);
    transposed.store_in(MemoryType::Heap).never_partition_all();
    transposed.bound(lane, 0, lanes_).bound(line, 0, kLongRun).bound(index, 0, extent);
    transposed.bound_extent(run, 1).bound_extent(stretch, 1).vectorize(lane);
    for (const Expr &condition : {dense && is_whole_stretches(), dense})
      transposed.specialize(condition).split(line, square, line, lanes_).unroll(line);
    transposed.specialize(is_whole_stretches());
    return transposed;
  }

  // The runtime makes a call of its own for the rest.
  Expr is_whole_stretches() const { return inputs_.k % (lanes_ * kFloatBlock) == 0; }

  const Var lane{"lane"}, n{"n"}, m{"m"}, stretch{"stretch"};
  const GemmInputs &inputs_;
  const Type type_;
  const int lanes_;
};

}  // namespace

void schedule_long_sum(const GemmInputs &inputs, const Machine &machine, Func out) {
  LongSum(inputs, machine).schedule(out);
}

void schedule_totals(const GemmInputs &inputs, const Machine &machine, Func out) {
  const Var n("n");
  const Var m("m");
  const Var block("block");
  const Var batch("batch");
  const int lanes = choose_tile(inputs.spec, machine).lanes;
  Products products(inputs);
  products.at = {n, m};
  BlockSums blocks{Func("block_sum"), {}};
  blocks.sums(n, m, block, batch) =
      masked(n < inputs.n, GemmInputs::read(inputs.panels, {n, m, block}));
  Total total = add_blocks(products, blocks);
  out(n, m) = epilogue(inputs, total({n, m}), n, m);
  out.vectorize(n, lanes, TailStrategy::GuardWithIf).never_partition_all();

  total.total.compute_root().store_in(MemoryType::Heap).align_bounds(n, lanes);
  total.total.vectorize(n, lanes, TailStrategy::RoundUp).never_partition_all();
  total.total.update().reorder(n, m, total.blocks.x, total.blocks.y).never_partition_all();
  total.total.update().vectorize(n, lanes, TailStrategy::RoundUp);
}

}  // namespace widen
