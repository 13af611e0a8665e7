// Lanes are keys in the first product, and columns of V in the second.
//
//   scores                                      sums
//     widen the band's queries          L1        widen the block's V, unless the rows are few
//     for panel of keys                           for panel of columns                        L1
//       widen and transpose them        L1          for tile of rows
//       for tile of rows                              for key: multiply-add            registers
//         for d: multiply-add    registers
#include "schedules/cpu/attention/attention.h"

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
  code.variants = (2U << (has_biases(spec) ? kBiases : kQuotients)) - 1;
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
  at(out, {column, line}) = inputs_.scaled(total(in_tile()));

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

void AttentionSteps::define_biases(const Parameter &scores, Func out) const {
  const Expr added = inputs_.mask.defined() ? GemmInputs::read(inputs_.mask, {column}) : Expr();
  out(column) = inputs_.biased(GemmInputs::read(scores, {column}), added);
  out.vectorize(column, 2 * lanes_, TailStrategy::GuardWithIf);
  specialize_each(out, {inputs_.has_softcap, inputs_.has_mask});
}

void AttentionSteps::define_weights(const Parameter &scores, const Expr &sink, Func out,
                                    Func inverse) const {
  const Var position = RowVars().position;
  const int unit = kExpVectors * lanes_;
  const RowValues row{{}, inputs_.keys / unit * unit, [&](const Expr &key) {
                        return GemmInputs::read(scores, {key});
                      }};
  const RowLargest peak(row, unit, sink);
  out(position) = softmax_weight(row, peak);
  const RowSum sum(rows_in(out, row), false);
  inverse() = AttentionInputs::inverse_with_sink(sum, peak.largest(), sink);

  out.vectorize(position, unit, TailStrategy::RoundUp).never_partition_all();
  schedule_row_largest(peak, LoopLevel::root());
  schedule_row_sum(sum, inverse);
}

void AttentionSteps::define_sums(const Parameter &weights, const Expr &v_scale, Func out) const {
  const Parameter &v = inputs_.v;
  const Expr width = extent_of(v, 0);
  const auto widened = [&](const Expr &stored) {
    return inputs_.as_f32(inputs_.spec.value, stored);
  };
  Func values("values");
  Products products = tile_products(inputs_.keys);
  products.block_length = kMostSummedKeys;
  products.a = [&](const Term &term) {
    return GemmInputs::read(weights, {term.step, min(tile * rows_ + row, inputs_.rows - 1)});
  };
  if (few_) {
    products.b = [&](const Term &term) {
      const int bytes = info(inputs_.spec.value).bytes();
      const Expr first = min(strip(), width / lanes_ - 1) * lanes_;
      const Expr stored = GemmInputs::read(v, {first + lane, term.step});
      const Expr hint = (cast<int64_t>(term.step + kKeysAhead) * stride_of(v, 1) + first) * bytes;
      return widened(select(row == 0 && vector * lanes_ * bytes % 64 == 0,
                            prefetching_byte(stored, v, hint), stored));
    };
  } else {
    const Expr own = strip() * lanes_ + lane;
    const Expr stored =
        select(is_along_rows(v), masked(own < width, GemmInputs::read(v, {own, step})),
               GemmInputs::read(v, {min(own, width - 1), step}));
    values(lane, vector, step, panel) = strict_float(widened(stored) * v_scale);
    products.b = [&](const Term &term) { return values(lane, vector, term.step, panel); };
  }
  const BlockSums blocks = multiply_accumulate(products);
  std::vector<Expr> place = in_tile();
  place.insert(place.end(), {0, 0});
  out(column, line) = blocks.sums(place);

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
  values.compute_root().store_in(MemoryType::Heap).never_partition_all();
  values.bound(lane, 0, lanes_).bound(vector, 0, vectors_).reorder(lane, vector, panel, step);
  values.vectorize(lane).unroll(vector).specialize(is_along_rows(v));
}

void AttentionSteps::define_quotients(const Parameter &sums, const Parameter &inverses,
                                      const Expr &is_scaled, Func out) const {
  const Var head("head");
  const Var position("position");
  Products products = inputs_.products(extent_of(sums, 2) * kFloatBlock);
  products.at = {column, line};
  const BlockSums blocks{Func("block_sum"), {}};
  // The runtime pads the columns.
  blocks.sums(column, line, block, step) =
      Internal::Call::make(sums, std::vector<Expr>{column, line, block});
  Total total = add_blocks(products, blocks);
  const Expr own = position * inputs_.heads + head;
  const Expr sum = total({column, own});
  const Expr inverse = GemmInputs::read(inverses, {own});
  out(column, head, position) =
      inputs_.stored(select_exactly(is_scaled, AttentionInputs::average_from_scaled(sum, inverse),
                                    AttentionInputs::average(sum, inverse)));

  total.total.compute_at(out, head).store_in(MemoryType::Heap);
  total.total.update().never_partition_all().reorder(column, total.blocks.x, total.blocks.y);
  total.total.update().vectorize(column, lanes_, TailStrategy::RoundUp);
  out.vectorize(column, lanes_, TailStrategy::GuardWithIf);
  out.specialize(out.output_buffer().dim(0).stride() == 1 && !is_scaled);
}

}  // namespace widen
