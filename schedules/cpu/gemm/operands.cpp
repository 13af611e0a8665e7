#include "schedules/cpu/gemm/operands.h"

#include <utility>

#include "schedules/cpu/matrices.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {

using namespace Halide;

namespace {

// `inner`, and outside them the steps and any batches of a block's terms.
std::vector<VarOrRVar> within_steps(std::vector<VarOrRVar> inner, const RDom &terms) {
  for (int axis = 1; axis < terms.dimensions(); ++axis) inner.emplace_back(terms[axis]);
  return inner;
}

}  // namespace

TileOperands::TileOperands(const GemmInputs &inputs, const Machine &machine, const GemmTile &shape,
                           GemmVariant variant, std::vector<int> panels_at_once)
    : inputs_(inputs),
      spec_(inputs.spec),
      tile_(shape),
      variant_(variant),
      packing_(inputs, shape, choose_tile(spec_, machine).geometry(), machine.has_masks),
      weights_(inputs, shape, variant, std::move(panels_at_once)) {
  if (takes_any_call(variant) || variant == kGemmShortRagged ||
      !reads_a_in_place(spec_, tile_.geometry())) {
    packed_a_ = packing_.pack_a(takes_any_call(variant));
  }
  if (packs_b(variant)) packed_b_ = packing_.pack_b();
}

Products TileOperands::products() {
  if (spec_.b_zero != 0)
    b_zero_ = pack_columns(inputs_.b_zero, [](const Expr &zero) { return cast<int32_t>(zero); });
  Products products(inputs_);
  products.at = {lane, vector, row, panel, tile};
  products.a = [this](const Term &term) { return a(term); };
  products.b = [this](const Term &term) { return b(term); };
  products.blocks = has_one_block()            ? Products::kOne
                    : takes_any_call(variant_) ? Products::kAnyNumber
                                               : Products::kAtLeastOne;
  if (is_short(variant_)) products.block_length = short_depth(spec_, tile_.geometry());
  products.step_length = tile_.step_length;
  const bool offset = spec_.a_zero != 0 || spec_.b_zero != 0 || packing_.a_offset() != 0 ||
                      packing_.b_offset() != 0;
  if (offset && tile_.step_length > 1) {
    products.correction = [this, products](const Expr &block, const Expr &batch) {
      return correction(products, block, batch);
    };
  }

  if (tile_.has_matrices()) {
    const auto two = [](const char *name, const Expr &bytes, const Expr &half) {
      return Internal::Call::make(bytes.type(), name, {bytes, half}, Internal::Call::PureExtern);
    };
    products.a = [=](const Term &term) { return two(kTwoRowsName, a(term), row / 2 % 2); };
    products.b = [=](const Term &term) { return two(kTwoColumnsName, b(term), row % 2); };
  }
  // LLVM takes only the second factor of sdot by lane.
  if (tile_.a_by_lane) std::swap(products.a, products.b);
  return products;
}

void TileOperands::pack_at(const LoopLevel &a_level, const LoopLevel &b_level) {
  a_level_.set(a_level);
  b_level_.set(b_level);
  if (packed_a_.defined()) packed_a_.compute_at(a_level);
  if (packed_b_.defined()) packed_b_.compute_at(b_level);
}

void TileOperands::step_at(size_t part, const LoopLevel &level, const LoopLevel &thread_level) {
  if (!tile_.a_by_lane) return;
  Func column = a_columns_[part];
  // Hoisted, or it takes over a stack slot of the packing, and then stays in memory.
  column.compute_at(level).hoist_storage(thread_level);
  column.store_in(MemoryType::Stack).bound(row, 0, tile_.rows).bound_extent(column.args()[2], 1);
  column.vectorize(row, tile_.lanes).unroll(row);
}

void TileOperands::schedule_steps(size_t part, Stage adding, const RDom &terms,
                                  const std::vector<VarOrRVar> &outer) const {
  std::vector<VarOrRVar> loops = within_steps({terms.x, lane, vector, row}, terms);
  loops.insert(loops.end(), outer.begin(), outer.end());
  adding.reorder(loops);
  if (tile_.step_length > 1) adding.atomic().vectorize(terms.x);
  adding.never_partition_all().vectorize(lane).unroll(vector).unroll(row);
  weights_.specialize(adding, part);
}

Func TileOperands::pack_columns(const Parameter &source,
                                const std::function<Expr(const Expr &)> &convert) const {
  Func packed("packed_" + source.name());
  packed(lane, vector, panel) = convert(masked(n() < inputs_.n, GemmInputs::read(source, {n()})));
  packed.compute_root().store_in(MemoryType::Heap).never_partition_all();
  packed.bound(lane, 0, tile_.lanes).bound(vector, 0, tile_.vectors).vectorize(lane);
  packed.specialize(stride_of(source, 0) == 1);
  return packed;
}

Expr TileOperands::a(const Term &term) {
  if (tile_.a_by_lane) {
    // Each part of the sum gets a column of its own.
    const Var step("step");
    const Var batch("batch");
    Func column("a_column");
    const Expr packed_step =
        Internal::promise_clamped(step, 0, (inputs_.k - 1) / tile_.step_length);
    column(row, tile, step, batch) = packed_a_(packed_step, m(), batch);
    a_columns_.push_back(column);
    const Expr taken = tile_.has_matrices() ? row / tile_.lanes * tile_.lanes + lane : row;
    return member_of(column(taken, tile, term.step, term.batch), term, tile_.a);
  }
  if (packed_a_.defined())
    return multiplicand(member_of(packed_a_(term.step, m(), term.batch), term, tile_.a));
  return GemmInputs::read(inputs_.a, {term.step * tile_.step_length + term.member, clamped_m()},
                          term.batch);
}

Expr TileOperands::b(const Term &term) const {
  if (packed_b_.defined()) {
    return multiplicand(member_of(
        packed_b_(vector * tile_.lanes + lane, term.step, panel, term.batch), term, tile_.b));
  }
  const Expr stored = weights_.read(term, term.member);
  if (tile_.step_length > 1 || spec_.b_zero == 0)
    return multiplicand(packing_.convert_b(stored, n()));
  return centred(inputs_.conversions, spec_.b, stored, b_zero_(lane, vector, panel),
                 storage_type(tile_.b));
}

Expr TileOperands::member_of(const Expr &word, const Term &term, widen_type type) const {
  return tile_.step_length == 1 ? word : word_member(word, term.member, storage_type(type));
}

Expr TileOperands::multiplicand(const Expr &value) const {
  return tile_.b == WIDEN_BF16 ? reinterpret(BFloat(16), value) : value;
}

// The operands are as packed, and their zero points are offset alike.
Expr TileOperands::correction(const Products &products, const Expr &block, const Expr &batch) {
  Uncentred packed;
  packed.count =
      min(inputs_.k - block * products.block_length, products.block_length) * batches_in_block();
  packed.a_zero = packing_.a_offset();
  if (spec_.a_zero != 0) packed.a_zero += inputs_.zero_of_row(clamped_m());
  packed.b_zero = packing_.b_offset();
  if (spec_.b_zero != 0) packed.b_zero += b_zero_(lane, vector, panel);
  if (spec_.a_zero != 0 || packing_.a_offset() != 0)
    packed.sum_of_b = column_sum(products, block, batch);
  if (spec_.b_zero != 0 || packing_.b_offset() != 0)
    packed.sum_of_a = row_sum(products, block, batch);
  return zero_point_correction(packed);
}

Expr TileOperands::column_sum(Products products, const Expr &block, const Expr &batch) {
  if (!packed_b_.defined()) {
    // Packed weights bring the sums of all their blocks, which count once in each batch.
    const Expr offset = cast<int64_t>(inputs_.k) * packing_.b_offset();
    const Func sums = pack_columns(inputs_.column_sums, [&](const Expr &sum) {
      return cast<uint32_t>((sum + offset) * batches_in_block());
    });
    return select(block == 0, sums(lane, vector, panel), 0);
  }
  products.at = {lane, vector, panel};
  // Ones that the compiler could see would cost it the dot instruction.
  products.a = [&](const Term &) { return cast(storage_type(tile_.a), inputs_.opaque_zero() + 1); };
  BlockSums sums = multiply_accumulate(products, "column_sum");
  Func held = sums.sums.in();
  held.compute_at(b_level_).store_in(MemoryType::Heap).vectorize(lane).unroll(vector);
  held.bound(lane, 0, tile_.lanes).bound(vector, 0, tile_.vectors);
  const RDom &r = sums.terms[0];
  sums.sums.compute_at(held, panel).vectorize(lane).unroll(vector);
  sums.sums.update()
      .reorder(within_steps({r.x, lane, vector}, r))
      .atomic()
      .vectorize(r.x)
      .vectorize(lane)
      .unroll(vector);
  return sums.sums(lane, vector, panel, block, batch);
}

// Each lane sums every lanes-th word of the row, and then the lanes are added.
Expr TileOperands::row_sum(Products products, const Expr &block, const Expr &batch) {
  const Expr steps = (inputs_.k - 1) / tile_.step_length + 1;
  products.at = {lane, row, tile};
  products.a = [&](const Term &term) {
    // Packed rows are padded with zeros to whole vectors.
    return word_member(packed_a_(term.step * tile_.lanes + lane, m(), term.batch), term.member,
                       storage_type(tile_.a));
  };
  products.b = [&](const Term &) { return cast(storage_type(tile_.b), inputs_.opaque_zero() + 1); };
  products.depth = ((steps - 1) / tile_.lanes + 1) * tile_.step_length;
  products.block_length /= tile_.lanes;
  BlockSums lanes = multiply_accumulate(products, "row_lanes");

  const std::vector<Var> at = lanes.sums.args();
  const RDom each(0, tile_.lanes, "lanes");
  Func sums("row_sum");
  sums(row, tile, at[3], at[4]) += lanes.sums(each, row, tile, at[3], at[4]);
  sums.compute_at(a_level_).store_in(MemoryType::Heap).bound(row, 0, tile_.rows);
  sums.update().atomic().vectorize(each);
  const RDom &r = lanes.terms[0];
  lanes.sums.compute_at(sums, row).vectorize(lane);
  lanes.sums.update().reorder(within_steps({r.x, lane}, r)).atomic().vectorize(r.x).vectorize(lane);
  return sums(row, tile, block, batch);
}

}  // namespace widen
