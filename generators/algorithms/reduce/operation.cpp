#include "generators/algorithms/reduce/operation.h"

#include <algorithm>

#include "generators/algorithms/reduce/keys.h"
#include "generators/formats/fma.h"
#include "generators/formats/quotient.h"
#include "generators/formats/range.h"

namespace widen {

namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Int;
using Halide::Type;
using Halide::Internal::make_const;

// If no key is greater than the lowest, all are equal, and position 0 is right.
State nothing_selected(Type key, Type position) {
  return {key.min(), make_const(position, 0)};
}

// Where it fits, a block keeps its key in the high half of one integer, and its position, counted
// backwards, in the low half. The first of the greatest keys is then a plain maximum.
Expr low_half(Type packed) {
  return make_const(packed, (int64_t{1} << packed.bits() / 2) - 1);
}

}  // namespace

State state_of(const Halide::FuncRef &stage) {
  return stage.size() == 1 ? State{stage} : Halide::Tuple(stage).as_vector();
}

Operation Operation::without_positions() const {
  Operation keys_alone = *this;
  keys_alone.has_positions_ = false;
  return keys_alone;
}

Type Operation::partial_value_type() const {
  return wraps_in_i64(spec_) ? Halide::UInt(64) : storage_type(partial_type(spec_));
}

Expr Operation::widen(const Expr &stored) const {
  if (wraps_in_i64(spec_)) return cast<uint64_t>(stored);
  return strict_float(conversions_.widen(spec_.in, stored, storage_type(spec_.acc)));
}

State Operation::empty_sum(int count) const {
  Type type = partial_value_type();
  if (spec_.op == WIDEN_REDUCE_PROD || keeps_scaled_sum(spec_)) {
    State empty = empty_partial();
    // The exponent of one block is small.
    if (splits_exponent(spec_)) empty[1] = 0;
    return empty;
  }
  if (is_integer(spec_.in)) {
    const double largest =
        std::max<double>(-static_cast<double>(info(spec_.in).lowest()), info(spec_.in).highest());
    const double worst = count * largest * (spec_.op == WIDEN_REDUCE_SUMSQ ? largest : 1);
    // A float accumulator rounds nothing while every sum fits its significand.
    const double exact = spec_.acc == WIDEN_F32 ? 0x1p24 : 0x1p31;
    if (worst < exact) type = Int(worst < 0x1p15 ? 16 : 32);
  }
  return {make_const(type, 0)};
}

State Operation::empty_lane(BlockShape shape) const {
  if (!selects(spec_.op)) return empty_sum(shape.depth);
  const Type key = key_type(spec_);
  return has_positions_ ? nothing_selected(key, Int(key.bits())) : State{key.min()};
}

State Operation::empty_block(BlockShape shape) const {
  if (!selects(spec_.op)) return empty_sum(shape.size());
  const Type key = key_type(spec_);
  if (!has_positions_ || key.bits() == 64) return empty_lane(shape);
  return {key.with_bits(std::max(2 * key.bits(), shape.size() > 256 ? 32 : 16)).min()};
}

State Operation::empty_partial() const {
  const Type type = partial_value_type();
  if (has_positions_) return nothing_selected(type, Int(64));
  if (splits_exponent(spec_)) return {make_const(type, 1), make_const(Int(64), 0)};
  if (keeps_scaled_sum(spec_)) return {make_const(type, 0), make_const(type, 0)};
  return {selects(spec_.op) ? type.min() : make_const(type, spec_.op == WIDEN_REDUCE_PROD ? 1 : 0)};
}

State Operation::take(const State &lane, const Expr &stored, const Expr &step) const {
  if (selects(spec_.op)) {
    const Expr key = selection_key(spec_, stored);
    if (!has_positions_) return combine(lane, {key});
    return {max(lane[0], key), select(key > lane[0], cast(lane[1].type(), step), lane[1])};
  }
  if (takes_pairs()) return {lane[0] + widening_mul(cast<int16_t>(stored), cast<int16_t>(stored))};
  const Expr x = lane[0].type().is_float() ? widen(stored) : cast(lane[0].type(), stored);
  if (splits_exponent(spec_)) return combine(lane, {x, 0});
  if (keeps_scaled_sum(spec_))
    return {strict_float(lane[0] + x),
            fused_multiply_add(x, make_const(x.type(), kHeadroom), lane[1])};
  if (spec_.op != WIDEN_REDUCE_SUMSQ) return combine(lane, {x});
  return {x.type().is_float() ? fused_multiply_add(x, x, lane[0]) : lane[0] + x * x};
}

bool Operation::takes_pairs() const {
  return spec_.op == WIDEN_REDUCE_SUMSQ && is_integer(spec_.acc) && info(spec_.in).bytes() == 1;
}

State Operation::combine(const State &first, const State &second) const {
  if (splits_exponent(spec_)) {
    // No more than 16 significands are multiplied before their product is split again.
    const auto [significand, exponent] = split_exponent(second[0]);
    return {strict_float(first[0] * significand), first[1] + second[1] + exponent};
  }
  if (keeps_scaled_sum(spec_))
    return {strict_float(first[0] + second[0]), strict_float(first[1] + second[1])};
  if (!selects(spec_.op)) {
    const Expr result = spec_.op == WIDEN_REDUCE_PROD ? first[0] * second[0] : first[0] + second[0];
    return {result.type().is_float() ? strict_float(result) : result};
  }
  if (first.size() == 1) return {max(first[0], second[0])};
  const Expr on_tie = select(second[0] == first[0], min(first[1], second[1]), first[1]);
  return {max(first[0], second[0]), select(second[0] > first[0], second[1], on_tie)};
}

State Operation::lane_to_block(const State &lane, BlockShape shape, const Expr &first,
                               const Expr &spacing) const {
  const State empty = empty_block(shape);
  const Type type = empty[0].type();
  const Expr value = cast(type, lane[0]);
  if (!has_positions_) return lane.size() == 1 ? State{value} : lane;
  const Expr position = cast(type, first) + cast(type, lane[1]) * cast(type, spacing);
  if (empty.size() == 2) return {value, position};
  return {value << (type.bits() / 2) | (low_half(type) - position)};
}

State Operation::block_to_partial(const State &block, const Expr &first) const {
  const Type type = partial_value_type();
  if (block.size() == 1 && !has_positions_) return {cast(type, block[0])};
  if (!has_positions_) return {block[0], cast(storage_type(second_type(spec_)), block[1])};
  if (block.size() == 2) return {block[0], first + block[1]};
  const Type packed = block[0].type();
  return {cast(type, block[0] >> (packed.bits() / 2)),
          first + cast<int64_t>(~block[0] & low_half(packed))};
}

Expr Operation::finish(const State &state, const Expr &length) const {
  if (has_positions_) return cast(storage_type(spec_.out), state[1]);
  if (selects(spec_.op)) {
    const Expr element = element_with_key(spec_, cast(key_type(spec_), state[0]));
    return strict_float(conversions_.convert(spec_.in, element, spec_.out));
  }
  const Expr sum = cast(storage_type(spec_.acc), state[0]);
  const auto stored = [&](const Expr &value) {
    return strict_float(
        with_value(value, [&](const Expr &wide) { return conversions_.narrow(wide, spec_.out); }));
  };
  if (splits_exponent(spec_)) return stored(times_power_of_two(sum, state[1]));
  if (spec_.op != WIDEN_REDUCE_MEAN) return stored(sum);
  Expr mean = strict_float(narrowed_quotient(conversions_, sum, length, spec_.out));
  if (!keeps_scaled_sum(spec_)) return mean;
  const Expr scaled = strict_float(state[1] / cast(sum.type(), length));
  return select_exactly(is_finite_float(sum), mean, stored(scaled_back(scaled)));
}

}  // namespace widen
