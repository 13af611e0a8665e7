// Rounded A times a block format. Lanes are columns, so no sum crosses a vector. A group's codes
// are decoded once, and stay in registers while all the rows pass by, so one nest serves any
// number.
//
//   for panel of columns
//     for block of K
//       turn its records, unless they are packed                   L1
//       for group, for pair of vectors
//         decode the codes                                         registers
//         for row: block sum += scaled sum of byte products        L1, and A from L2
//       total += block sum                                         L2
//   out = epilogue(total)
#include "generators/algorithms/gemm/epilogue.h"
#include "generators/algorithms/gemm/quantized.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/records.h"
#include "schedules/cpu/gemm/segments.h"

namespace widen {
namespace {

using namespace Halide;

constexpr int kPair = 2;
constexpr int kBlockGroups = kFloatBlock / kGroupLength;

class BlockGemm {
 public:
  BlockGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant, Func rounded)
      : inputs_(inputs),
        format_(block_format(inputs.spec.b)),
        shape_(block_geometry(inputs.spec, machine)),
        pairs_(shape_.panel_columns / shape_.lanes / kPair),
        segments_(format_, machine.byte_dot),
        reader_(inputs, shape_.lanes, shape_.panel_columns),
        rounded_(std::move(rounded)) {
    if (variant == kGemmBlocksTurned) turned_ = reader_.stage(kTransposedB);
  }

  void schedule(Func out) {
    Products products(inputs_);
    products.at = {lane, vector, row, pair, panel};
    BlockSums blocks = accumulate_groups(
        products, [this](const Expr &in_block, const Expr &of) { return terms(in_block, of); });
    Total total = add_blocks(products, blocks);
    const Var n("n");
    const Var m("m");
    const Expr strip = n / shape_.lanes;
    const Expr sum = total(
        {n % shape_.lanes, strip % kPair, m, strip / kPair % pairs_, n / shape_.panel_columns});
    out(n, m) = epilogue(inputs_, sum, n, m, read_column_values(inputs_, n));
    const LoopLevel thread_level =
        rounded_.defined() ? cut_rectangles(out, n, m) : LoopLevel::root();
    out.vectorize(n, shape_.lanes, TailStrategy::GuardWithIf);

    for (Func each : {total.total, blocks.sums}) {
      hold_vectors(each.store_in(MemoryType::Heap).bound(pair, 0, pairs_));
      each.update().never_partition_all().vectorize(lane).unroll(vector);
    }
    total.total.compute_at(thread_level);
    total.total.update().reorder(lane, vector, row, pair, total.blocks.x, total.blocks.y, panel);
    const LoopLevel block_level(total.total, total.blocks.x);
    blocks.sums.compute_at(block_level);
    blocks.sums.update().reorder(lane, vector, row, pair, blocks.terms[0].x).unroll(pair);
    schedule_weights(block_level, LoopLevel(blocks.sums, pair));
  }

 private:
  bool has_long_records() const { return info(format_.type).record_elements > kGroupLength; }
  Expr strip() const { return (panel * pairs_ + pair) * kPair + vector; }
  Expr group_in_record() const { return has_long_records() ? Expr(group) : 0; }

  Record record() const {
    const Expr number = has_long_records() ? Expr(block) : block * kBlockGroups + group;
    return turned_.defined() ? reader_.staged(turned_, lane, strip(), number)
                             : reader_.packed(lane, strip(), number);
  }

  // Keeps a value for each column of a group, unless it is undefined.
  Expr stage(std::vector<Func> &stages, const Expr &value, const Expr &in_block, const Expr &of) {
    if (!value.defined()) return {};
    Func staged = stages.emplace_back(&stages == &codes_ ? "codes" : "scales");
    staged(lane, vector, pair, group, block, panel) = value;
    return staged(lane, vector, pair, in_block, of, panel);
  }

  GroupTerms terms(const Expr &in_block, const Expr &of) {
    const Record weights = record();
    const auto a_word = [&](int word) {
      const std::vector<Expr> at = {word, row, of * kBlockGroups + in_block};
      if (!rounded_.defined()) return GemmInputs::read(inputs_.rounded_a, at);
      return Expr(rounded_(at[0], Internal::promise_clamped(row, 0, inputs_.m - 1),
                           Internal::promise_clamped(at[2], 0, inputs_.k / kGroupLength - 1)));
    };
    const auto scales = [&](const Expr &value) { return stage(scales_, value, in_block, of); };
    GroupTerms sum;
    for (const Segment &segment : segments_.all) {
      std::vector<Expr> codes;
      std::vector<Expr> q;
      const Expr first = group_in_record() * kGroupLength + 4 * segment.first_step;
      for (int step = 0; step < segment.steps; ++step) {
        Expr word = segments_.operand(segment, weights.raised_codes(first + 4 * step, 4));
        if (codes_.empty() && !turned_.defined())
          word = reader_.with_packed_hints(word, strip(), block * kBlockGroups + group);
        codes.push_back(stage(codes_, word, in_block, of));
        q.push_back(a_word(segment.first_step + step));
      }
      const Expr factor = scales(weights.factor(first));
      const Expr products = byte_products(segments_.dot, codes, q,
                                          segment.start_word != 0 ? a_word(segment.start_word) : 0,
                                          factor.defined() ? factor : 1 << segment.shift);
      sum.products = sum.products.defined() ? sum.products + products : products;
    }
    sum.step = reinterpret<float>(a_word(kStepWord));
    sum.scale = scales(weights.scale(group_in_record()));
    sum.offset = scales(weights.offset(group_in_record()));
    if (format_.has_offset()) sum.sum_of_a = reinterpret<float>(a_word(kSumWord));
    return sum;
  }

  Func &hold_vectors(Func &func) const {
    return func.bound(lane, 0, shape_.lanes).bound(vector, 0, kPair).vectorize(lane).unroll(vector);
  }

  void schedule_weights(const LoopLevel &block_level, const LoopLevel &pair_level) {
    const auto in_registers = [&](Func &staged) {
      hold_vectors(staged).compute_at(pair_level).store_in(MemoryType::Register);
      for (const Var &outer : {pair, group, block, panel}) staged.bound_extent(outer, 1);
    };
    for (Func &staged : codes_) in_registers(staged);
    for (Func &staged : scales_) {
      if (!has_long_records()) {
        in_registers(staged);
        continue;
      }
      // Unrolled, each group knows where its bits lie.
      hold_vectors(staged).compute_at(block_level).store_in(MemoryType::Heap);
      staged.bound(pair, 0, pairs_).bound(group, 0, kBlockGroups).unroll(group);
    }
    if (!turned_.defined()) return;
    if (has_long_records()) {
      turned_.compute_at(block_level).store_in(MemoryType::Heap);
    } else {
      const Var strips = turned_.args()[2];
      turned_.compute_at(pair_level).store_in(MemoryType::Register);
      turned_.bound_extent(strips, kPair).bound_extent(turned_.args()[3], 1).unroll(strips);
    }
  }

  // Without the runtime, each task takes a rectangle of the size that it would plan for many rows.
  static LoopLevel cut_rectangles(Func &out, const Var &n, const Var &m) {
    constexpr int kSide = 128;
    const Var across("across");
    const Var down("down");
    const Var task("task");
    out.tile(n, m, across, down, n, m, kSide, kSide, TailStrategy::GuardWithIf);
    out.fuse(across, down, task).parallel(task);
    return {out, task};
  }

  const Var lane{"lane"}, vector{"vector"}, row{"row"}, pair{"pair"}, panel{"panel"};
  const Var group{"group"}, block{"block"};
  const GemmInputs &inputs_;
  const BlockFormat &format_;
  const Geometry shape_;
  const int pairs_;  // in a panel
  const Segments segments_;
  const RecordReader reader_;
  const Func rounded_;  // undefined where the runtime has rounded A
  Func turned_;
  std::vector<Func> codes_, scales_;
};

}  // namespace

Geometry block_geometry(const Spec &spec, const Machine &machine) {
  const ByteDot dot = machine.byte_dot;
  const int lanes = machine.vector_bytes / 4;
  return {.lanes = lanes,
          .tile_rows = 1,
          .panel_columns = std::max(kPair * lanes, kBlockPanelColumns),
          .group = dot == ByteDot::kSingleI16    ? 1
                   : dot == ByteDot::kPairsOfI16 ? 2
                                                 : 4,
          .staged_bytes = 4 * Segments(block_format(spec.b), dot).words};
}

void schedule_block_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool whole, Func out) {
  Func rounded("rounded_a");
  if (whole) {
    schedule_rounding(inputs, machine, true, rounded);
    rounded.compute_root();
  }
  BlockGemm(inputs, machine, variant, rounded).schedule(std::move(out));
}

}  // namespace widen
