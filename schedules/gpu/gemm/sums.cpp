#include "schedules/gpu/gemm/sums.h"

namespace widen::gpu {

using namespace Halide;

TileSums::TileSums(const Spec &spec, const GemmTile &tile, TileOperands operands)
    : TileTotals(tile, operands.position), spec_(spec), operands_(std::move(operands)) {
  Products products(spec, operands_.depth, operands_.batches, opaque_zero());
  products.at = in_tile<Var>({column_, row_, across_, down_});
  // dp4a adds products of unsigned bytes only to an unsigned sum.
  const bool unsigned_sum = tile.group > 1 && spec.a == WIDEN_U8 && spec.b == WIDEN_U8;
  if (unsigned_sum) products.accumulator = UInt(32);
  products.a = [this](const Term &term) { return staged(kA, term); };
  products.b = [this](const Term &term) { return staged(kB, term); };
  products.block_length = kFloatBlock;
  products.group = tile.group;
  // Sums of bytes as they are stored may wrap.
  if (tile.group > 1)
    products.correction = [](const Expr &, const Expr &) { return cast<uint32_t>(0); };
  blocks_ = multiply_accumulate(products);
  totals_ = add_blocks(products, blocks_);
}

Expr TileSums::operator()(const Expr &column, const Expr &row) const {
  const Side &columns = tile_.columns;
  const Side &rows = tile_.rows;
  const auto total = [&](const Expr &own_column, const Expr &own_row) {
    return total_beside(column, row, own_column, own_row);
  };
  Expr sum = total(columns.own_of(column), rows.own_of(row));
  if (tile_.group == 1) return sum;
  Uncentred stored;
  stored.count = cast<uint32_t>(operands_.depth) * cast<uint32_t>(operands_.batches);
  stored.a_zero = cast<uint32_t>(zero_point(kA, row));
  stored.b_zero = zero_point(kB, column);
  if (rows.ones) stored.sum_of_b = total(columns.own_of(column), rows.each);
  if (columns.ones) stored.sum_of_a = total(columns.each, rows.own_of(row));
  return reinterpret<int32_t>(sum + zero_point_correction(stored));
}

Expr TileSums::opaque_zero() const {
  return reinterpret<uint32_t>(operands_.depth) >> 31;
}

Expr TileSums::zero_point(GemmTensor operand, const Expr &place) const {
  if ((operand == kA ? spec_.a_zero : spec_.b_zero) == 0) return 0;
  return cast<int32_t>(operands_.zero_point(operand, place));
}

// Bytes are staged as they are; all else in the accumulator's type.
Expr TileSums::element(GemmTensor operand, const Expr &k) const {
  const Expr within_depth = k < cast<uint32_t>(operands_.depth);
  Expr value = operands_.element(operand, place_, k, batch_, within_depth);
  if (tile_.group > 1 || (operand == kB && is_block(spec_.b))) return value;
  const Expr zero = zero_point(operand, place_);
  const bool has_zero = !Internal::is_const_zero(zero);
  // Past the depth the element is 0, and must stay so.
  return centred(operands_.conversions, operand == kA ? spec_.a : spec_.b, value,
                 has_zero ? select(within_depth, zero, 0) : Expr(), storage_type(spec_.acc));
}

Expr TileSums::word(GemmTensor operand, const Expr &k) const {
  Expr gathered = cast<uint64_t>(0);
  for (int at = 0; at < kWordBytes; ++at)
    gathered = gathered | cast<uint64_t>(reinterpret<uint8_t>(element(operand, k + at))) << 8 * at;
  const Expr within_depth = k < cast<uint32_t>(operands_.depth);
  return select(operands_.lies_in_words(operand),
                operands_.word(operand, place_, k, batch_, within_depth), gathered);
}

Func TileSums::stage(GemmTensor operand) const {
  const Expr k = cast<uint32_t>(block_) * kFloatBlock +
                 cast<uint32_t>((chunk_ * tile_.steps + step_) * tile_.group +
                                member_ * (tile_.group / tile_.members()));
  Func staged(operand == kA ? "a_tile" : "b_tile");
  staged(in_tile<Var>({member_, place_, step_, chunk_, block_, batch_})) =
      tile_.uses_mma ? word(operand, k) : element(operand, k);
  return staged;
}

Expr TileSums::staged(GemmTensor operand, const Term &term) const {
  const Side &side = tile_.side_of(operand);
  const Var &own = operand == kA ? row_ : column_;
  // The tile has zeros past the depth, so the algorithm's promise is not needed.
  const Expr step = Internal::simplify(term.step.as<Internal::Call>()->args[0] -
                                       block_ * (kFloatBlock / tile_.group));
  const auto read = [&](const Expr &member, const Expr &place, const Expr &ones) {
    const Expr value = (operand == kA ? a_ : b_)(
        in_tile<Expr>({member, place, step % tile_.steps, step / tile_.steps, block_, term.batch}));
    return side.ones ? select(own == side.each, cast(value.type(), ones), value) : value;
  };
  const Expr real = min(own, side.each - 1);
  // A one that Halide could see would leave no product for dp4a.
  if (!tile_.uses_mma)
    return read(term.member, side.place(operand == kA ? down_ : across_, real), opaque_zero() + 1);
  const Seat seat = own_seat();
  const Expr share = read(seat.place_in_quad(), seat.line_to_give(tile_, operand, real),
                          Expr(uint64_t{0x0101010101010101}));
  return operand == kA ? row_in_warp(storage_type(spec_.a), share, own, term.member)
                       : column_in_warp(storage_type(spec_.b), share, own, term.member);
}

void TileSums::schedule(const LoopLevel &block, const Machine &machine) {
  schedule_totals(block);
  Func sums = blocks_.sums;
  const RDom &terms = blocks_.terms[0];
  const RVar chunk("chunk_of_block");
  const RVar step("step_of_chunk");
  Stage update = sums.update();
  update.split(terms.y, chunk, step, tile_.steps);
  update.reorder(terms.x, column_, row_, step, across_, down_, block_, chunk);
  if (tile_.uses_mma) {
    update.reorder(column_, row_, terms.x);
  } else if (tile_.group > 1 && machine.has_dp4a) {
    update.atomic().vectorize(terms.x);
  } else {
    update.unroll(terms.x);
  }
  spread_tile(update, true);
  for (const GemmTensor operand : {kA, kB}) schedule_staging(operand, {sums, chunk});
}

// Neighbouring threads load neighbouring elements, whichever way the operand lies.
void TileSums::schedule_staging(GemmTensor operand, const LoopLevel &chunks) const {
  Func staged = operand == kA ? a_ : b_;
  const Side &side = tile_.side_of(operand);
  staged.compute_at(chunks).store_in(MemoryType::GPUShared);
  staged.bound(member_, 0, tile_.members()).bound(place_, 0, side.extent());
  staged.bound(step_, 0, tile_.steps).bound_storage(place_, side.stored());
  staged.bound_extent(chunk_, 1).bound_extent(block_, tile_.blocks).bound_extent(batch_, 1);
  for (const Var &axis : operands_.position) staged.bound_extent(axis, 1);
  const auto spread = [&](Stage stage, const std::vector<VarOrRVar> &order) {
    spread_chunk(stage, order, tile_.staged(operand));
  };
  if (tile_.uses_mma) {
    spread(staged.specialize(operands_.lies_in_words(operand)), {member_, place_, step_, block_});
    return spread(staged, {member_, place_, step_, block_});
  }
  spread(staged.specialize(operands_.runs_along_k(operand)), {member_, step_, place_, block_});
  spread(staged, {place_, member_, step_, block_});
}

}  // namespace widen::gpu
