// Lanes are keys in the first product, and columns of V in the second.
//
//   scores                                      sums
//     widen the band's queries          L1        for block of keys
//     for panel of keys                             widen its V, unless the rows are few    L2
//       widen and transpose them        L1          for panel of columns, for tile of rows
//       for tile of rows                              for key: multiply-add          registers
//         for d: multiply-add    registers
#include "schedules/cpu/attention/attention.h"

#include "generators/formats/range.h"
#include "runtime/tables/headroom.h"
#include "runtime/tables/reduce_variants.h"
#include "schedules/cpu/rows.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {

using namespace Halide;

namespace {

constexpr int kTileRows = 6;
// A few rows wait for memory, so they ask for K and V this many keys early.
constexpr int kKeysAhead = 48;

// Three quarters of the registers accumulate.
int attention_vectors(const Machine &machine) {
  return machine.registers * 3 / 4 / kTileRows;
}

Expr is_along_rows(const Parameter &buffer) {
  return stride_of(buffer, 0) == 1;
}

}  // namespace

TargetCode plan_attention(const Spec &spec, const Machine &machine) {
  TargetCode code = plan_rows(spec, machine);
  code.geometry.tile_rows = kTileRows;
  code.geometry.panel_columns = attention_vectors(machine) * code.geometry.lanes;
  code.variants = (2U << kFewSkippingSums) - 1;
  return code;
}

AttentionSteps::AttentionSteps(const AttentionInputs &inputs, const Machine &machine, bool few,
                               const LoopLevel &band)
    : inputs_(inputs),
      few_(few),
      lanes_(machine.vector_bytes / 4),
      vectors_(attention_vectors(machine)),
      rows_(few ? kFewRows : kTileRows),
      band_(band) {}

Expr AttentionSteps::padded_keys() const {
  return (inputs_.keys + kRadix - 1) / kRadix * kRadix;
}

Products AttentionSteps::tile_products(const Expr &depth) const {
  Products products = inputs_.products(depth);
  products.at = {lane, vector, row, tile, panel};
  products.at.insert(products.at.end(), inputs_.head.begin(), inputs_.head.end());
  return products;
}

std::vector<Expr> AttentionSteps::in_tile() const {
  std::vector<Expr> place = {column % lanes_, column / lanes_ % vectors_, line % rows_,
                             line / rows_, column / (lanes_ * vectors_)};
  place.insert(place.end(), inputs_.head.begin(), inputs_.head.end());
  return place;
}

void AttentionSteps::cut_into_tiles(Func out) const {
  if (!inputs_.head.empty()) out.align_bounds(column, lanes_ * vectors_).align_bounds(line, rows_);
  out.split(column, panel, column, lanes_ * vectors_, TailStrategy::RoundUp)
      .split(column, vector, lane, lanes_)
      .split(line, tile, row, rows_, TailStrategy::RoundUp)
      .reorder(lane, vector, row, tile, panel);
  out.never_partition_all().vectorize(lane).unroll(vector).unroll(row);
}

void AttentionSteps::hold_tile(Func func) const {
  func.bound(lane, 0, lanes_).bound(vector, 0, vectors_).bound(row, 0, rows_);
  func.vectorize(lane).unroll(vector).unroll(row);
  func.update().never_partition_all().vectorize(lane).unroll(vector).unroll(row);
}

void AttentionSteps::in_registers(Func func, const LoopLevel &level) const {
  func.compute_at(level).store_in(MemoryType::Stack).bound_extent(tile, 1).bound_extent(panel, 1);
}

void AttentionSteps::schedule_sums(BlockSums blocks) const {
  blocks.sums.update().reorder(blocks.terms[0].x, lane, vector, row, blocks.terms[0].y);
  hold_tile(blocks.sums);
}

// Element `step` of the key in this lane, of a vector as K stores it. Those past the last key
// repeat it.
Expr AttentionSteps::key_value(const Expr &reads_words) const {
  const Parameter &k = inputs_.k;
  const int bytes = info(inputs_.spec.key).bytes();
  const int side = 16 / bytes;
  const int stored_lanes = lanes_ * 4 / bytes;
  const Expr first = panel * (vectors_ * lanes_) + vector * stored_lanes;
  Expr gathered = GemmInputs::read(k, inputs_.of_key(step, min(first + lane, inputs_.keys - 1)));
  if (!reads_words.defined()) return gathered;
  const ByteColumns keys{k, stride_of(k, 1) * bytes, inputs_.keys - 1};
  const Expr piece = step / side;
  Expr word = transposed_word(keys, first, lane, piece * 16, step % side, bytes);
  if (few_) {
    // A piece of every key is as much as a whole line of a quarter of them.
    const Expr key = first + kKeysAhead + piece % 4 * (stored_lanes / 4) + step % side;
    const Expr hint = cast<int64_t>(key) * keys.stride + piece / 4 * 64;
    word = select(step % side < stored_lanes / 4, prefetching_byte(word, k, hint), word);
  }
  return select(reads_words, reinterpret(gathered.type(), word), gathered);
}

void AttentionSteps::define_scores(const Expr &reads_words, Func out) const {
  Func queries("queries");
  at(queries, {step, line}) = inputs_.query(step, min(line, inputs_.rows - 1));
  Func keys("keys");
  // Few rows widen as they multiply, which keeps other pipes busy.
  const auto widened_if = [&](bool widens, const Expr &value) {
    return widens ? inputs_.as_f32(inputs_.spec.key, value) : value;
  };
  at(keys, {lane, vector, step, panel}) = widened_if(!few_, key_value(reads_words));
  Products products = tile_products(extent_of(inputs_.q, 0));
  products.a = [&](const Term &term) { return at(queries, {term.step, tile * rows_ + row}); };
  const int halves = 4 / info(inputs_.spec.key).bytes();
  products.b = [&](const Term &term) {
    return widened_if(
        few_, at(keys, {vector % halves * lanes_ + lane, vector / halves, term.step, panel}));
  };
  const BlockSums blocks = multiply_accumulate(products);
  Total total = add_blocks(products, blocks);
  at(out, {column, line}) = total(in_tile());

  cut_into_tiles(out);
  total.total.update().reorder(lane, vector, row, total.blocks.x, total.blocks.y);
  hold_tile(total.total);
  in_registers(total.total, {out, tile});
  schedule_sums(blocks);
  in_registers(blocks.sums, {total.total, total.blocks.x});
  queries.compute_at(band_).store_in(MemoryType::Heap).align_storage(step, kRadix);
  queries.vectorize(step, lanes_, TailStrategy::GuardWithIf).never_partition(line);
  if (inputs_.head.empty()) queries.specialize(is_along_rows(inputs_.q));
  keys.compute_at(out, panel).store_in(MemoryType::Heap).never_partition_all();
  keys.bound(lane, 0, lanes_ * halves).bound(vector, 0, vectors_ / halves).bound_extent(panel, 1);
  keys.bound(step, 0, extent_of(inputs_.q, 0)).reorder(lane, step, vector).vectorize(lane);
  if (!reads_words.defined()) return;
  (few_ ? Stage(keys) : keys.specialize(reads_words))
      .unroll(step, 16 / info(inputs_.spec.key).bytes(), TailStrategy::RoundUp);
}

// Undefined if the spec has no mask.
Expr AttentionSteps::mask_value(const Expr &key, const Expr &of) const {
  if (inputs_.spec.mask == 0) return {};
  const auto read = [&](const Expr &place) {
    return GemmInputs::read(inputs_.mask, inputs_.of_query(place, min(of, inputs_.rows - 1)));
  };
  return select(is_along_rows(inputs_.mask), masked(key < inputs_.keys, read(key)),
                read(min(key, inputs_.keys - 1)));
}

void AttentionSteps::define_weights(const StepReader &scores, Func out) const {
  const Var position = RowVars().position;
  RowValues rows{{line}, padded_keys(), {}};
  rows.at.insert(rows.at.end(), inputs_.head.begin(), inputs_.head.end());
  Func scaled("scaled");
  at(scaled, {position, line}) =
      inputs_.score(scores({position, line}), position, line, mask_value(position, line));
  rows = rows_in(scaled, rows);
  const RowLargest peak(rows);
  at(out, {position, line}) =
      inputs_.marked(softmax_weight(rows, peak), position, line, mask_value(position, line));

  out.vectorize(position, kExpVectors * lanes_, TailStrategy::RoundUp).never_partition_all();
  schedule_row_largest(peak, {out, line});
  scaled.compute_at(out, line).store_in(MemoryType::Heap).never_partition_all();
  scaled.vectorize(position, lanes_, TailStrategy::RoundUp);
  if (inputs_.spec.mask == 0 || !inputs_.head.empty()) return;
  for (Func stage : {scaled, out})
    stage.specialize(inputs_.has_mask).specialize(is_along_rows(inputs_.mask));
}

void AttentionSteps::define_sums(const StepReader &weights, bool skips_hidden, const Expr &v_scale,
                                 Func out) const {
  const Parameter &v = inputs_.v;
  const Expr width = extent_of(v, 0);
  const auto read = [&](const Expr &place, const Expr &key) {
    return GemmInputs::read(v, inputs_.of_key(place, key));
  };
  const Expr own = strip() * lanes_ + lane;
  Func values("values");
  const auto scaled = [&](const Expr &stored) {
    const Expr value = inputs_.as_f32(inputs_.spec.value, stored);
    return is_const_one(v_scale) ? value : strict_float(value * v_scale);
  };
  at(values, {lane, vector, step, panel}) = scaled(select(
      is_along_rows(v), masked(own < width, read(own, step)), read(min(own, width - 1), step)));
  const Expr of = min(tile * rows_ + row, inputs_.rows - 1);
  Products products = tile_products(inputs_.keys);
  products.skips_minus_zero = skips_hidden;
  products.a = [&](const Term &term) { return weights({term.step, of}); };
  products.b = [&](const Term &term) -> Expr {
    if (few_) {
      const int bytes = info(inputs_.spec.value).bytes();
      const Expr first = min(strip(), width / lanes_ - 1) * lanes_;
      const Expr stored = read(first + lane, term.step);
      const Expr hint = (cast<int64_t>(term.step + kKeysAhead) * stride_of(v, 1) + first) * bytes;
      return scaled(select(row == 0 && vector * lanes_ * bytes % 64 == 0,
                           prefetching_byte(stored, v, hint), stored));
    }
    return at(values, {lane, vector, term.step, panel});
  };
  const BlockSums blocks = multiply_accumulate(products);
  std::vector<Expr> place = in_tile();
  place.insert(place.end(), {block, 0});
  at(out, {column, line, block}) = blocks.sums(place);

  cut_into_tiles(out);
  schedule_sums(blocks);
  if (few_) {
    // All the columns of a few keys at a time, so that V is one stream.
    const RVar runs("runs");
    const RVar keys("keys");
    Func sums = blocks.sums;
    // Only on the stack does LLVM know that no prefetch reads them, and keep them in registers.
    sums.compute_at(out.reorder(panel, tile), tile).store_in(MemoryType::Stack);
    sums.bound_extent(tile, 1).bound_storage(panel, kFewColumns / lanes_ / vectors_);
    sums.update().split(blocks.terms[0].y, runs, keys, kRadix).reorder(keys, panel, runs);
    return;
  }
  in_registers(blocks.sums, {out, tile});
  values.compute_at(out, block).store_in(MemoryType::Heap).never_partition_all();
  values.bound(lane, 0, lanes_).bound(vector, 0, vectors_).reorder(lane, vector, panel, step);
  values.vectorize(lane).unroll(vector);
  if (inputs_.head.empty()) values.specialize(is_along_rows(v));
}

StepReader AttentionSteps::define_inverses(const StepReader &weights,
                                           const LoopLevel &row_level) const {
  RowValues rows{{line}, padded_keys(), [&](const Expr &key) { return weights({key, line}); }};
  rows.at.insert(rows.at.end(), inputs_.head.begin(), inputs_.head.end());
  const RowSum sum(rows, false);
  Func inverse("inverse");
  inverse(rows.at) = AttentionInputs::inverse_of_marked(sum);
  schedule_row_sum(sum, inverse.compute_at(row_level));
  return [this, inverse](const std::vector<Expr> &place) { return Expr(at(inverse, place)); };
}

StepReader AttentionSteps::define_totals(const StepReader &sums, const LoopLevel &row_level) const {
  Products products = inputs_.products(inputs_.keys);
  products.at = {column, line};
  products.at.insert(products.at.end(), inputs_.head.begin(), inputs_.head.end());
  std::vector<Var> of_block = products.at;
  of_block.insert(of_block.end(), {block, step});
  const BlockSums blocks{Func("block_sum"), {}};
  blocks.sums(of_block) = sums({column, line, block});
  Total total = add_blocks(products, blocks);
  total.total.compute_at(row_level).store_in(MemoryType::Heap);
  total.total.update().never_partition_all().reorder(column, total.blocks.x, total.blocks.y);
  total.total.update().vectorize(column, lanes_, TailStrategy::RoundUp);
  return [this, total](const std::vector<Expr> &place) { return Expr(at(total.total, place)); };
}

void schedule_whole_attention(const AttentionInputs &inputs, const Machine &machine, Func out) {
  const Var column("column");
  const Var position("position");
  const Var band("band");
  const Var task("task");
  const Var &head = inputs.head.front();
  const LoopLevel band_level(out, task);
  const LoopLevel row_level(out, position);
  const AttentionSteps steps(inputs, machine, false, band_level);
  const auto kept = [&](Func func) -> StepReader {
    func.compute_at(band_level).store_in(MemoryType::Heap);
    return [=](const std::vector<Expr> &place) { return Expr(of_row(func, place, {head})); };
  };
  const Func scores("scores");
  const Func weights("weights");
  steps.define_scores({}, scores);
  steps.define_weights(kept(scores), weights);
  const auto total_at = [&](const Expr &v_scale) {
    const Func sums("sums");
    steps.define_sums(kept(weights), true, v_scale, sums);
    return steps.define_totals(kept(sums), row_level)({column, position});
  };
  const Expr inverse = steps.define_inverses(kept(weights), row_level)({position});
  const Expr total = total_at(1);
  Expr average = AttentionInputs::average(total, inverse);
  if (sum_may_overflow(inputs.spec.value, WIDEN_F32)) {
    // Halide skips the scaled sums, unless V has a value that could need them.
    const RDom r(0, extent_of(inputs.v, 0), 0, inputs.keys, 0, extent_of(inputs.v, 2));
    Func largest("largest_field");
    largest() = 0;
    const Expr v = inputs.as_f32(inputs.spec.value, GemmInputs::read(inputs.v, {r.x, r.y, r.z}));
    largest() = max(largest(), select(is_finite_float(v), exponent_field(v), 0));
    largest.compute_root().update().atomic().vectorize(r.x, kRadix, TailStrategy::GuardWithIf);
    const Expr rescued = AttentionInputs::average_from_scaled(total_at(float{kHeadroom}), inverse);
    average = select_exactly(largest() < 127 + kLeastHugeExponent, average,
                             select_exactly(is_finite_float(total), average, rescued));
  }
  out(column, position, head) = inputs.stored(average);
  out.split(position, band, position, kAttentionBandRows, TailStrategy::GuardWithIf);
  out.never_partition_all().fuse(band, head, task).parallel(task);
  out.vectorize(column, machine.vector_bytes / 4, TailStrategy::GuardWithIf);
}

}  // namespace widen
