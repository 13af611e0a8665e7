#include "generators/algorithms/rows/algorithm.h"

#include "generators/formats/conversions.h"
#include "generators/formats/exp.h"
#include "generators/formats/fma.h"

namespace widen {

using namespace Halide;

FuncRef of_row(const Func &f, std::vector<Expr> first, const std::vector<Var> &at) {
  first.insert(first.end(), at.begin(), at.end());
  return f(first);
}

RowValues rows_in(const Func &values, const RowValues &like) {
  return {like.at, like.length,
          [values, at = like.at](const Expr &position) { return of_row(values, {position}, at); }};
}

// For a read that its loop's condition keeps within the row.
static Expr read_within(const RowValues &rows, const Expr &position) {
  return rows.read(Internal::promise_clamped(position, 0, rows.length - 1));
}

RowSum::RowSum(const RowValues &rows, bool of_squares) {
  const auto [position, lane, part] = RowVars();
  const Expr whole = rows.length / kRadix;
  const auto take = [&, part = part](const Expr &into, const Expr &step) {
    const Expr x = read_within(rows, step * kRadix + into);
    const Expr so_far = of_row(lanes, {into, part}, rows.at);
    of_row(lanes, {into, part}, rows.at) =
        of_squares ? fused_multiply_add(x, x, so_far) : strict_float(so_far + x);
  };
  of_row(lanes, {lane, part}, rows.at) = 0.0F;
  steps = RDom(0, kRadix, "steps");
  steps.where(steps < whole - part * kRadix);
  take(lane, part * kRadix + steps);
  RDom rest(0, kRadix, "rest");
  rest.where(rest < rows.length % kRadix);
  rest.where(part == whole / kRadix);
  take(rest, whole);

  // No lane is -0, so the first need not be added to +0.
  std::function<Expr(const Expr &)> sum_of = [&](const Expr &block) {
    Expr sum = of_row(lanes, {0, block}, rows.at);
    for (int each = 1; each < kRadix; ++each) sum += of_row(lanes, {each, block}, rows.at);
    return sum;
  };
  for (int span = kBlock; span < kLongestRow; span *= kRadix) {
    RDom place(0, kRadix, "place");
    place.where(place < (rows.length - 1) / span + 1 - part * kRadix);
    const Func merged = merges.emplace_back("merged");
    of_row(merged, {part}, rows.at) = 0.0F;
    of_row(merged, {part}, rows.at) =
        strict_float(of_row(merged, {part}, rows.at) + sum_of(part * kRadix + place));
    sum_of = [merged, &rows](const Expr &at) { return Expr(of_row(merged, {at}, rows.at)); };
  }
  value = sum_of(0);
}

RowLargest::RowLargest(const RowValues &rows, int lane_count, const Expr &least)
    : steps(0, rows.length / lane_count, "steps") {
  const Var lane = RowVars().lane;
  const auto greater = [](const Expr &first, const Expr &second) {
    return strict_float(max(first, second));
  };
  of_row(lanes, {lane}, rows.at) = least;
  of_row(lanes, {lane}, rows.at) =
      greater(of_row(lanes, {lane}, rows.at), read_within(rows, steps * lane_count + lane));
  // One tree over all of a GPU's lanes would need more registers than a thread has.
  const int width = std::min(lane_count, 64);
  Expr so_far;
  for (int first = 0; first < lane_count; first += width) {
    std::vector<Expr> left(width);
    for (int each = 0; each < width; ++each) left[each] = of_row(lanes, {first + each}, rows.at);
    for (int half = width / 2; half > 0; half /= 2) {
      for (int each = 0; each < half; ++each) left[each] = greater(left[each], left[each + half]);
    }
    so_far = first == 0 ? left[0] : greater(so_far, left[0]);
  }
  largest(rows.at) = so_far;
  const RDom rest(0, rows.length % lane_count, "rest");
  largest(rows.at) = greater(largest(rows.at), read_within(rows, rows.length - 1 - rest));
}

// Widened within a comparison, an f16 would be promised to LLVM to be finite.
Expr hides(widen_type type, const Expr &stored) {
  const Expr bits = bits_of(stored);
  return bits == Internal::make_const(bits.type(), uint64_t{hiding_code(type)});
}

RowValues Visible::of(const RowValues &rows) const {
  return {rows.at, count, [rows, position = position](const Expr &number) {
            return rows.read(unsafe_promise_clamped(position(number), 0, rows.length - 1));
          }};
}

RowValues Visible::padded(const RowValues &rows, float filler) const {
  return {rows.at, rows.length, [filler, kept = of(rows)](const Expr &number) {
            return select_exactly(number < kept.length, kept.read(number), filler);
          }};
}

VisibleScan::VisibleScan(const RowValues &hidden) {
  const Var place = RowVars().position;
  const auto &[at, length, is_hidden] = hidden;
  const RDom r(0, length, "scan");
  of_row(numbers, {place}, at) = undef<int32_t>();
  of_row(numbers, {0}, at) = 0;
  of_row(numbers, {r + 1}, at) = of_row(numbers, {r}, at) + select(is_hidden(r), 0, 1);
  // Of the positions that share a number, the last is the one that counts.
  of_row(positions, {place}, at) = 0;
  of_row(positions, {unsafe_promise_clamped(of_row(numbers, {r}, at), 0, length - 1)}, at) = r;
  count = of_row(numbers, {length}, at);
  position = [hidden, positions = positions](const Expr &number) {
    return Expr(
        of_row(positions, {unsafe_promise_clamped(number, 0, hidden.length - 1)}, hidden.at));
  };
}

Expr softmax_weight(const RowValues &rows, const RowLargest &peak) {
  return exp_of_negative(strict_float(rows.read(RowVars().position) - peak.largest(rows.at)));
}

Expr inverse_of(const Expr &sum) {
  return strict_float(1.0F / sum);
}

}  // namespace widen
