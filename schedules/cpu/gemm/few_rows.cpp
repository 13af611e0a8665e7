// A few rows of A times an unpacked B, summed as floats in the fixed order. Such a product waits
// for memory, so B is read once, in a few long streams, and is never copied.
//
//   few-rows: B is contiguous along n         few-rows-transposed: B is contiguous along k
//     for block of K                            for strip of columns: as many streams
//       for run of k: as many streams             for block of K
//         for strip of columns                      for run of k
//           for k: multiply-add                       transpose the square
//       total += block sum                            for k: multiply-add
//                                                   total += block sum
//   out = epilogue(total)
//
// one-row-transposed is few-rows-transposed for one row. Each of its sums is a chain, so it has
// more of them.
#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/packing.h"
#include "schedules/cpu/transpose.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {
namespace {

using namespace Halide;

// Lines of B that are read side by side. More would overwhelm the prefetcher.
constexpr int kRowStreams = 8;
// Of the prefetch in each stream, where it is contiguous along k.
constexpr int kRunBytesAhead = 256;

class FewRowsGemm {
 public:
  FewRowsGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant)
      : inputs_(inputs),
        transposed_(is_transposed(variant)),
        one_row_(variant == kGemmOneRowTransposed),
        has_masks_(machine.has_masks),
        type_(storage_type(inputs.spec.acc)),
        lanes_(machine.vector_bytes / type_.bytes()),
        pairs_(transposes_pairs(inputs.spec)),
        run_(transposed_ ? lanes_ * (pairs_ ? 2 : 1) : kRowStreams),
        square_width_(transposed_ && !pairs_ ? lanes_ : 2 * lanes_),
        width_(one_row_ ? std::max(lanes_, kRowStreams) : square_width_),
        least_rows_(transposed_ && !one_row_ && !pairs_ ? 2 : 1),
        most_rows_(std::min(kMostFewRows, machine.registers / 2 * lanes_ / width_)),
        rows_(select(inputs.m <= 2, least_rows_ == 2 ? 2 : inputs.m, inputs.m <= 4, 4,
                     (inputs.m + most_rows_ - 1) / most_rows_ * most_rows_)) {}

  void schedule(Func out) {
    const Func a = pack_a();
    Products products(inputs_);
    products.at = {n, m};
    products.a = [&](const Term &term) {
      const int runs = kFloatBlock / run_;
      return a(term.step % runs * run_ + term.member, Internal::promise_clamped(m, 0, rows_ - 1),
               term.step / runs, term.batch);
    };
    products.b = [&](const Term &term) {
      return centred(transposed_ ? transposed_b(term) : streamed_b(term), pack_zero_points());
    };
    products.blocks = Products::kAtLeastOne;
    products.step_length = run_;
    products.padded = one_row_;
    BlockSums blocks = multiply_accumulate(products);
    Total total = add_blocks(products, blocks);
    out(n, m) = epilogue(inputs_, total({n, m}), n, m);
    out.vectorize(n, lanes_, TailStrategy::GuardWithIf);

    total.total.compute_root().store_in(MemoryType::Heap).bound(m, 0, rows_);
    total.total.align_bounds(n, width_);
    Stage adding = total.total.update().never_partition_all();
    adding.split(n, strip, n, width_, TailStrategy::RoundUp).vectorize(n);
    if (transposed_) {
      adding.reorder(n, m, total.blocks.x, total.blocks.y, strip);
      blocks.sums.bound_extent(n, width_);
    } else {
      adding.reorder(n, strip, m, total.blocks.x, total.blocks.y);
      // Only with a constant stride does LLVM keep the rows' sums in registers.
      blocks.sums.bound_storage(n, kFewRowsSumStride);
    }
    blocks.sums.compute_at(total.total, total.blocks.x);
    one_row_ ? schedule_row(blocks) : schedule_sums(blocks);
  }

 private:
  // (k in the block, m, block, batch). Rows past the edge repeat the last one.
  Func pack_a() const {
    const Var k("k");
    const Var block("block");
    const Expr row = min(m, inputs_.m - 1);
    const auto element = [&](const Expr &at) {
      return GemmInputs::read(inputs_.a, {at, row}, batch);
    };
    const Expr at = block * kFloatBlock + k;
    const Expr dense = is_dense(inputs_.a, 0);
    const Expr stored =
        select(dense, masked(at < inputs_.k, element(at)), element(min(at, inputs_.k - 1)));
    Func packed("few_rows_a");
    const Expr value =
        centred(inputs_.conversions, inputs_.spec.a, stored, inputs_.zero_of_row(row), type_);
    packed(k, m, block, batch) =
        one_row_ ? select_exactly(at < inputs_.k, value, cast(type_, 0)) : value;
    packed.compute_root().store_in(MemoryType::Heap).never_partition_all();
    packed.bound(k, 0, kFloatBlock).vectorize(k, lanes_).specialize(dense);
    return packed;
  }

  Expr widened_b(const Expr &stored) const {
    return inputs_.conversions.widen(inputs_.spec.b, stored, type_);
  }

  Expr pack_zero_points() const {
    if (inputs_.spec.b_zero == 0) return {};
    Func zeros("few_rows_b_zero");
    zeros(n) = cast(type_, GemmInputs::read(inputs_.b_zero, {min(n, inputs_.n - 1)}));
    zeros.compute_root().store_in(MemoryType::Heap);
    return zeros(n);
  }

  Expr streamed_b(const Term &term) const {
    const Expr k = term.step * run_ + term.member;
    return widened_b(
        masked(likely(n < inputs_.n), GemmInputs::read(inputs_.b, {n, k}, term.batch)));
  }

  Expr transposed_b(const Term &term) {
    const Var lane("lane");
    const Var line("line");
    const Var vector("vector");
    const Var run("run");
    Func columns("b_columns");
    const LoopLevel level(columns, vector);

    const Expr k = run * run_ + lane;
    const Expr column = min(vector * lanes_ + line, inputs_.n - 1);
    const auto element = [&](const Expr &at) {
      return GemmInputs::read(inputs_.b, {column, at}, batch);
    };
    Expr stored = masked(likely(k < inputs_.k), element(k));
    // One row goes so fast that the hints would slow it.
    if (!one_row_)
      stored =
          prefetching(stored, element(run * run_ + kRunBytesAhead / info(inputs_.spec.b).bytes()));
    const std::vector<Var> at = {lane, line, run, vector, batch};
    Func lines("b_lines");
    lines(at) = pairs_ ? stored : widened_b(stored);
    schedule_square(lines, run_, lanes_, level);
    // Without masks, each element of a line brings a branch for the edge.
    if (has_masks_ || run_ <= 8) lines.unroll(line);
    Func words("b_words");
    words(at) = pairs_ ? line_as_words(lines(at)) : Expr(lines(at));

    Expr word = transpose_square(words, lanes_, level)(
        n % lanes_, line / (run_ / lanes_), run, strip * (square_width_ / lanes_) + n / lanes_,
        batch);
    // LLVM would move the shuffles past unrolled products, and split those, but for a 0 that it
    // cannot see.
    const Expr zero = reinterpret<uint32_t>(inputs_.n) >> 31;
    if (one_row_) word = reinterpret(type_, bits_of(word) | zero);
    columns(n, line, run, strip, batch) =
        pairs_ ? reinterpret<float>(select(line % 2 == 0, word << 16, word & Expr(0xFFFF0000U)))
               : word;
    columns.compute_at(run_level_).store_in(MemoryType::Stack).never_partition_all();
    columns.bound(n, 0, square_width_).bound(line, 0, run_);
    columns.bound_extent(run, 1).bound_extent(strip, 1).bound_extent(batch, 1);
    columns.split(n, vector, lane, lanes_).reorder(lane, line, vector).vectorize(lane).unroll(line);
    return columns(n % square_width_, term.member, term.step, n / square_width_, term.batch);
  }

  void schedule_row(BlockSums &blocks) {
    const Var vector("vector");
    const RDom &r = blocks.terms[0];
    blocks.sums.store_in(MemoryType::Stack).bound(m, 0, 1).vectorize(n, lanes_).unroll(n);
    Stage adding = blocks.sums.update().split(n, vector, n, lanes_, TailStrategy::RoundUp);
    adding.reorder(n, r.x, vector, r.y).vectorize(n).unroll(r.x).unroll(vector);
    run_level_.set(LoopLevel(blocks.sums, vector));
  }

  void schedule_sums(BlockSums &blocks) {
    const Var tile("tile");
    const RDom &r = blocks.terms[0];
    blocks.sums.store_in(MemoryType::Heap);
    blocks.sums.vectorize(n, width_, TailStrategy::RoundUp);
    Stage any_rows = blocks.sums.update().never_partition_all();
    any_rows.split(n, strip, n, width_, TailStrategy::RoundUp).vectorize(n);
    for (int rows = least_rows_; rows <= most_rows_; rows *= 2) {
      Stage stage = rows < most_rows_ ? any_rows.specialize(inputs_.m <= rows) : any_rows;
      stage.split(m, tile, m, rows, TailStrategy::RoundUp).unroll(m);
      stage.reorder(n, m, r.x, tile, strip, r.y);
      stage.partition(transposed_ ? VarOrRVar(r.y) : strip, Partition::Auto);
    }
    run_level_.set(LoopLevel(blocks.sums, r.y));
  }

  const Var n{"n"}, m{"m"}, strip{"strip"}, batch{"batch"};
  const GemmInputs &inputs_;
  const bool transposed_, one_row_, has_masks_;
  const Type type_;
  const int lanes_;
  const bool pairs_;
  const int run_;
  const int square_width_;  // of the columns that are transposed at once
  const int width_;
  const int least_rows_,
      most_rows_;    // of a tile; one row is left to one-row-transposed, if there is one
  const Expr rows_;  // of A, rounded up to whole tiles
  LoopLevel run_level_;
};

}  // namespace

void schedule_few_rows_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                            Func out) {
  FewRowsGemm(inputs, machine, variant).schedule(out);
}

}  // namespace widen
