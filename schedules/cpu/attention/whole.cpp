// Attention as one pipeline, for Halide's users.
//
//   for band of queries of a head, in parallel
//     scores, in tiles
//     for query
//       number the keys that it sees, and weigh them
//       for strip of columns, for block of those keys, for key: multiply-add      registers
#include "generators/formats/range.h"
#include "runtime/tables/headroom.h"
#include "schedules/cpu/attention/attention.h"
#include "schedules/cpu/rows.h"
#include "schedules/lowering/cpu.h"

namespace widen {
namespace {

using namespace Halide;

// Eight chains of multiply-adds keep the pipes full.
constexpr int kStripVectors = 8;

class WholeAttention {
 public:
  WholeAttention(const AttentionInputs &inputs, const Machine &machine, const Func &out)
      : inputs_(inputs), machine_(machine), out_(out) {}

  std::optional<std::pair<Func, Func>> define() {
    Func scores("scores");
    const LoopLevel band_level(out_, task_);
    AttentionSteps(inputs_, machine_, kScores, band_level).define_scores({}, scores);
    scores.compute_at(band_level).store_in(MemoryType::Heap);
    find_visible();
    const Expr inverse = weigh(scores);
    const auto own = [&](const Total &total) {
      return total({column_ % columns_, column_ / columns_, query_, head_});
    };
    const Expr total = own(total_at(1.0F));
    Expr average = AttentionInputs::average(total, inverse);
    std::optional<std::pair<Func, Func>> rare;
    if (sum_may_overflow(inputs_.spec.value, WIDEN_F32)) {
      const Total scaled = total_at(float{kHeadroom});
      rare = {find_huge_values(), scaled.total};
      average = select_exactly(rare->first() && !is_finite_float(total),
                               AttentionInputs::average_from_scaled(own(scaled), inverse), average);
    }
    out_(column_, query_, head_) = inputs_.stored(average);

    const Var band("band");
    out_.split(query_, band, query_, kAttentionBandRows, TailStrategy::GuardWithIf);
    out_.never_partition_all().fuse(band, head_, task_).parallel(task_);
    out_.vectorize(column_, lanes_, TailStrategy::GuardWithIf);
    return rare;
  }

 private:
  Expr added(const Expr &key) const {
    return inputs_.mask.defined() ? GemmInputs::read(inputs_.mask, {key, query_, head_}) : Expr();
  }

  void find_visible() {
    const Expr edge = inputs_.keys_seen(query_);
    visible_ = {max(edge, 0), [](const Expr &number) { return number; }};
    if (!inputs_.mask.defined()) return;
    const VisibleScan scan({at_, inputs_.keys, [&](const Expr &key) {
                              return key >= edge || hides(inputs_.spec.mask, added(key));
                            }});
    schedule_scan(scan, row_level_);
    visible_ = scan;
  }

  // Returns the inverse of the weights' sum.
  Expr weigh(const Func &products) {
    const Var position = RowVars().position;
    const RowValues by_key{at_, inputs_.keys, [&](const Expr &key) {
                             const Expr product = of_row(products, {key}, at_);
                             return inputs_.biased(product, added(key));
                           }};
    Func scores("visible_scores");
    of_row(scores, {position}, at_) = visible_.padded(by_key, -INFINITY).read(position);
    const Expr sink =
        inputs_.sinks.defined()
            ? inputs_.as_f32(inputs_.spec.sinks, GemmInputs::read(inputs_.sinks, {head_}))
            : Expr(-INFINITY);
    const RowValues row = rows_in(scores, by_key);
    const RowLargest peak(row, kRadix, sink);
    of_row(weights_, {position}, at_) = softmax_weight(row, peak);
    const RowSum sum(rows_in(weights_, row), false);
    Func inverse("inverse");
    inverse(at_) = select_exactly(
        visible_.count > 0, AttentionInputs::inverse_with_sink(sum, peak.largest(at_), sink), 0.0F);

    for (Func each : {scores, weights_}) {
      each.compute_at(row_level_).store_in(MemoryType::Heap);
      each.vectorize(position, lanes_, TailStrategy::GuardWithIf);
    }
    schedule_row_largest(peak, row_level_);
    schedule_row_sum(sum, inverse.compute_at(row_level_));
    return inverse(at_);
  }

  // Of weights times V times `v_scale`.
  Total total_at(float v_scale) const {
    const Var strip("strip");
    const Expr own = strip * columns_ + column_;
    const auto within = [&](const Expr &key) {
      return unsafe_promise_clamped(key, 0, inputs_.keys - 1);
    };
    Products products = inputs_.products(visible_.count);
    products.at = {column_, strip, query_, head_};
    products.a = [&](const Term &term) { return of_row(weights_, {within(term.step)}, at_); };
    products.b = [&](const Term &term) {
      const Expr stored =
          GemmInputs::read(inputs_.v, inputs_.of_key(own, visible_.position(term.step)));
      const Expr value =
          inputs_.as_f32(inputs_.spec.value, masked(own < extent_of(inputs_.v, 0), stored));
      return v_scale == 1 ? value : strict_float(value * v_scale);
    };
    BlockSums blocks = multiply_accumulate(products);
    // The blocks past the last visible key add 0.
    products.depth = inputs_.keys;
    Total total = add_blocks(products, blocks);

    total.total.compute_at(row_level_).store_in(MemoryType::Heap).bound(column_, 0, columns_);
    total.total.update()
        .reorder(column_, total.blocks.x, total.blocks.y)
        .vectorize(column_, lanes_);
    blocks.sums.compute_at(total.total, total.blocks.x).store_in(MemoryType::Stack);
    blocks.sums.update().reorder(blocks.terms[0].x, column_, blocks.terms[0].y);
    for (Stage stage : {Stage(blocks.sums), blocks.sums.update()})
      stage.never_partition_all().vectorize(column_, lanes_).unroll(column_);
    return total;
  }

  // Even kLongestRow values below 2^100 cannot overflow their sum.
  Func find_huge_values() const {
    const Parameter &v = inputs_.v;
    const RDom r(0, extent_of(v, 0), 0, inputs_.keys, 0, extent_of(v, 2));
    const Expr value = inputs_.as_f32(inputs_.spec.value, GemmInputs::read(v, {r.x, r.y, r.z}));
    Func largest("largest_field");
    largest() = 0;
    largest() = max(largest(), select(is_finite_float(value), exponent_field(value), 0));
    largest.compute_root().update().atomic().vectorize(r.x, kRadix, TailStrategy::GuardWithIf);
    Func is_found("has_huge_value");
    is_found() = largest() >= 127 + 100;
    return is_found.compute_root();
  }

  const AttentionInputs &inputs_;
  const Machine &machine_;
  Func out_;
  const int lanes_ = machine_.vector_bytes / 4, columns_ = kStripVectors * lanes_;
  const Var column_{"column"}, query_{"query"}, head_ = inputs_.head.front(), task_{"task"};
  const std::vector<Var> at_ = {query_, head_};
  const LoopLevel row_level_{out_, query_};
  Visible visible_;
  Func weights_{"weights"};
};

}  // namespace

std::optional<std::pair<Halide::Func, Halide::Func>> schedule_whole_attention(
    const AttentionInputs &inputs, const Machine &machine, const Halide::Func &out) {
  return WholeAttention(inputs, machine, out).define();
}

}  // namespace widen
