#include "schedules/gpu/gemm/sums.h"

namespace widen::gpu {

using namespace Halide;

TileSums::TileSums(const Spec &spec, const GemmTile &tile, TileOperands operands)
    : TileTotals(tile, operands.position), spec_(spec), operands_(std::move(operands)) {
  Products products(spec, operands_.depth, operands_.batches, opaque_zero());
  products.at = in_tile<Var>({column_, row_, across_, down_});
  // dp4a adds products of unsigned bytes only to an unsigned sum.
  const bool unsigned_sum = sums_bytes(spec) && spec.a == WIDEN_U8 && spec.b == WIDEN_U8;
  if (unsigned_sum) products.accumulator = UInt(32);
  products.a = [this](const Term &term) { return packed(kA, term); };
  products.b = [this](const Term &term) { return packed(kB, term); };
  products.block_length = tile.block_length;
  products.skips_minus_zero = operands_.skips_minus_zero;
  products.step_length = tile.step_length;
  products.steps_together = tile.unrolled_steps > 1 ? tile.steps : 1;
  // Sums of bytes as they are stored may wrap.
  if (sums_bytes(spec))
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
  if (!sums_bytes(spec_)) return sum;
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

// Bytes are packed as they are, and all else as what multiplies it takes it.
widen_type TileSums::packed_type(GemmTensor operand) const {
  if (sums_bytes(spec_)) return type_of(operand);
  return tile_.uses_mma ? tile_.mma_floats : spec_.acc;
}

bool TileSums::may_have(GemmTensor operand, Runs runs) const {
  return operands_.runs[operand - kA].defined() &&
         (runs == kRunsAlongK || tile_.side_of(operand).extent() % kRun == 0);
}

Expr TileSums::k_of(const Expr &in_chunk) const {
  return cast<uint32_t>(block_) * tile_.block_length +
         cast<uint32_t>(chunk_ * (tile_.steps * tile_.step_length)) + cast<uint32_t>(in_chunk);
}

// Once a thread's elements are unrolled, those of one run share their load.
Expr TileSums::stored(GemmTensor operand, Runs runs, const Expr &in_chunk) const {
  const Expr within_depth = k_of(in_chunk) < cast<uint32_t>(operands_.depth);
  if (runs == kNoRuns)
    return operands_.element(operand, place_, k_of(in_chunk), batch_, within_depth);
  const int bytes = info(type_of(operand)).bytes();
  const bool along_k = runs == kRunsAlongK;
  const int length = std::min(along_k && tile_.uses_mma ? tile_.member_length() : kRun, 16 / bytes);
  const Expr at = (along_k ? in_chunk : place_) % length;
  const auto part = [&](int next) {
    return operands_.run(operand, runs, length, along_k ? place_ : place_ - at,
                         k_of(along_k ? in_chunk - at : in_chunk), batch_, at * bytes / 4 + next);
  };
  const Expr bits = bytes == 8
                        ? pair_of(part(0), part(1))
                        : cast(UInt(8 * bytes), part(0) >> cast<uint32_t>(at * bytes % 4 * 8));
  return reinterpret(storage_type(type_of(operand)), select(within_depth, bits, 0));
}

Expr TileSums::element(GemmTensor operand, Runs runs, const Expr &in_chunk) const {
  Expr value = stored(operand, runs, in_chunk);
  const widen_type from = type_of(operand);
  const widen_type to = packed_type(operand);
  if (is_block(from) || (from == to && from != WIDEN_TF32)) return value;
  const Expr zero = zero_point(operand, place_);
  const Expr within_depth = k_of(in_chunk) < cast<uint32_t>(operands_.depth);
  // Past the depth the element is 0, and must stay so.
  value = centred(operands_.conversions, from, value,
                  Internal::is_const_zero(zero) ? Expr() : select(within_depth, zero, 0),
                  storage_type(spec_.acc));
  if (to == WIDEN_BF16) return cast<uint16_t>(bits_of(value) >> 16);
  return to == WIDEN_F16 ? operands_.conversions.narrow(value, to) : value;
}

Expr TileSums::word(GemmTensor operand, Runs runs, const Expr &in_chunk) const {
  const int length = tile_.member_length();
  const widen_type type = type_of(operand);
  if (runs == kRunsAlongK && type == packed_type(operand) && type != WIDEN_TF32) {
    const Expr k = k_of(in_chunk);
    const auto part = [&](int at) {
      return operands_.run(operand, runs, length, place_, k, batch_, at);
    };
    return select(k < cast<uint32_t>(operands_.depth), pair_of(part(0), part(1)), 0);
  }
  Expr halves[2] = {Expr(0U), Expr(0U)};
  for (int at = 0; at < length; ++at) {
    const int shift = at * 8 * kWordBytes / length;
    const Expr bits = cast<uint32_t>(bits_of(element(operand, runs, in_chunk + at)));
    halves[shift / 32] = halves[shift / 32] | bits << shift % 32;
  }
  return pair_of(halves[0], halves[1]);
}

Func TileSums::pack(GemmTensor operand) const {
  const Expr in_chunk = step_ * tile_.step_length + member_ * tile_.member_length();
  const auto by = [&](Runs runs) {
    return tile_.uses_mma ? word(operand, runs, in_chunk) : element(operand, runs, in_chunk);
  };
  Expr value = by(kNoRuns);
  for (const Runs runs : {kRunsAcross, kRunsAlongK}) {
    if (may_have(operand, runs))
      value = select(operands_.runs[operand - kA] == runs, by(runs), value);
  }
  if (operand == kB && operands_.b_scale.defined()) value = strict_float(value * operands_.b_scale);
  Func packed(operand == kA ? "a_tile" : "b_tile");
  packed(in_tile<Var>({member_, place_, step_, chunk_, block_, batch_})) = value;
  return packed;
}

Expr TileSums::packed(GemmTensor operand, const Term &term) const {
  const Side &side = tile_.side_of(operand);
  const Var &own = operand == kA ? row_ : column_;
  // The tile has zeros past the depth, so the algorithm's promise is not needed.
  const Expr step = Internal::simplify(term.step.as<Internal::Call>()->args[0] -
                                       block_ * (tile_.block_length / tile_.step_length));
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
  return in_warp(operand == kA ? kRowInWarp : kColumnInWarp, packed_type(operand), share, own,
                 term.member);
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
  } else if (tile_.step_length > 1 && machine.has_dp4a) {
    update.atomic().vectorize(terms.x);
  } else {
    update.unroll(terms.x);
  }
  if (tile_.unrolled_steps > 1) update.unroll(step, tile_.unrolled_steps);
  spread_tile(update, true);
  for (const GemmTensor operand : {kA, kB}) schedule_packing(operand, {sums, chunk});
}

// A thread takes a run, and neighbouring threads go where the banks differ. Single elements go as
// runs along k do, which wastes little whichever way the operand lies.
void TileSums::spread_runs(Stage stage, GemmTensor operand, Runs runs) const {
  const Var in_run("in_run");
  const Var pair("pair");
  std::vector<VarOrRVar> own = {member_};
  std::vector<VarOrRVar> order = {step_, place_, block_};
  int each = tile_.members();
  if (tile_.uses_mma) {
    order.insert(order.begin(), member_);
    own.clear();
    each = 1;
  }
  if (runs == kRunsAcross) {
    stage.split(place_, place_, in_run, kRun, TailStrategy::RoundUp);
    own.emplace_back(in_run);
    each *= kRun;
    if (!tile_.uses_mma) order = {place_, step_, block_};
  } else if (tile_.step_length == 1) {
    stage.split(step_, step_, in_run, 2 * kRun, TailStrategy::RoundUp)
        .split(in_run, pair, in_run, kRun);
    own.emplace_back(in_run);
    each = kRun;
    order = {pair, place_, step_, block_};
  }
  // Unrolled, the rare path's addresses would take registers from the others.
  const bool is_rare = runs == kNoRuns && may_have(operand, kRunsAlongK);
  spread_chunk(stage, own, order, tile_.packed(operand) / each, !is_rare);
}

void TileSums::schedule_packing(GemmTensor operand, const LoopLevel &chunks) const {
  Func packed = operand == kA ? a_ : b_;
  const Side &side = tile_.side_of(operand);
  packed.compute_at(chunks).store_in(MemoryType::GPUShared);
  packed.bound(member_, 0, tile_.members()).bound(place_, 0, side.extent());
  packed.bound(step_, 0, tile_.steps);
  if (operand == kA && tile_.packs_whole_rows()) {
    packed.reorder_storage(step_, place_).bound_storage(step_, tile_.stored_steps());
  } else {
    packed.bound_storage(place_, side.stored());
  }
  packed.bound_extent(chunk_, 1).bound_extent(block_, tile_.blocks).bound_extent(batch_, 1);
  for (const Var &axis : operands_.position) packed.bound_extent(axis, 1);
  // With the padding, a step then starts 4 banks after the last, and a member 8.
  if (tile_.uses_mma) packed.reorder_storage(place_, step_, member_);
  for (const Runs runs : {kRunsAlongK, kRunsAcross}) {
    if (may_have(operand, runs))
      spread_runs(packed.specialize(operands_.runs[operand - kA] == runs), operand, runs);
  }
  spread_runs(packed, operand, kNoRuns);
}

}  // namespace widen::gpu
