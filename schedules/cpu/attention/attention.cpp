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
#include "schedules/lowering/prefetch.h"

namespace widen {

using namespace Halide;

namespace {

constexpr int kTileRows = 6;
// A few rows take all the columns of so many keys at a time, so that V is one stream.
constexpr int kSummedRun = 32;

Expr is_along_rows(const Parameter &buffer) {
  return stride_of(buffer, 0) == 1;
}

Expr k_of(const Products &products, const Term &term) {
  if (products.step_length == 1) return term.step;
  return unsafe_promise_clamped(term.step * products.step_length + term.member, 0,
                                products.depth - 1);
}

}  // namespace

TargetCode plan_attention(const Spec &spec, const Machine &machine) {
  TargetCode code = plan_rows(spec, machine);
  code.geometry.tile_rows = kTileRows;
  // Three quarters of the registers accumulate.
  code.geometry.panel_columns = machine.registers * 3 / 4 / kTileRows * code.geometry.lanes;
  code.variants = (2U << (has_biases(spec) ? kBiases : kTwoSums)) - 1;
  return code;
}

AttentionSteps::AttentionSteps(const AttentionInputs &inputs, const Machine &machine, int variant,
                               const LoopLevel &band, Prefetch prefetch)
    : inputs_(inputs),
      step_(variant, plan_attention(inputs.spec, machine).geometry),
      few_(step_.is_few),
      lanes_(machine.vector_bytes / 4),
      vectors_(step_.columns / lanes_),
      rows_(step_.rows),
      band_(band),
      prefetch_(std::move(prefetch)),
      cache_(machine.stream_cache) {}

Products AttentionSteps::tile_products(const Expr &depth, int run) const {
  Products products = inputs_.products(depth);
  products.step_length = run;
  products.padded = run == 1;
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

Expr AttentionSteps::first_of(const BlockSums &blocks) const {
  std::vector<Expr> place = in_tile();
  place.insert(place.end(), {0, 0});
  return blocks.sums(place);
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
  blocks.sums.update().reorder(lane, vector, row, blocks.terms[0].x, blocks.terms[0].y);
  hold_tile(blocks.sums);
}

// Each multiply-add of a few rows uses a tile's width of the matrix. So much is prefetched, from
// `offset` bytes past the place that the runtime has chosen.
Expr AttentionSteps::with_hint(const Expr &value, const Parameter &matrix,
                               const Expr &offset) const {
  const int bytes = matrix.type().bytes();
  const Expr within = vector * lanes_ * bytes;
  return select(row == 0 && within % kCacheLineBytes == 0,
                prefetching_byte(value, matrix, prefetch_.ahead + offset + within, cache_), value);
}

// Element `step` of the key in this lane, of a vector as K stores it.
Expr AttentionSteps::key_value(const Expr &reads_words) const {
  const Parameter &k = inputs_.k;
  const int bytes = info(inputs_.spec.key).bytes();
  const int side = 16 / bytes;
  const int stored_lanes = lanes_ * 4 / bytes;
  const Expr first = panel * (vectors_ * lanes_) + vector * stored_lanes;
  Expr gathered = GemmInputs::read(k, inputs_.of_key(step, min(first + lane, inputs_.keys - 1)));
  if (!reads_words.defined()) return gathered;
  const ByteColumns keys{k, stride_of(k, 1) * bytes, Int(64).max()};
  const Expr piece = step / side;
  const Expr word = transposed_word(keys, first, lane, piece * 16, step % side, bytes);
  // A piece of every key is as much as a whole line of a quarter of them.
  const Expr key = cast<int64_t>(first + piece % 4 * (stored_lanes / 4)) + step % side;
  const Expr hint = (key + kKeysAhead) * keys.stride + piece / 4 * kCacheLineBytes;
  Expr hinted = select(step % side < stored_lanes / 4, prefetching_byte(word, k, hint), word);
  if (few_) {
    // The first half of a panel's stream is asked for here, so that memory never idles.
    const Expr depth = extent_of(inputs_.q, 0);
    const int half_piece = stored_lanes * 16 / 2;
    const Expr offset = cast<int64_t>(panel) * depth * (vectors_ * lanes_ * bytes) +
                        (vector * (depth / side) + piece) * half_piece +
                        step % side * kCacheLineBytes;
    const Expr streamed = select(step % side * kCacheLineBytes < half_piece,
                                 prefetching_byte(word, k, prefetch_.ahead + offset, cache_), word);
    hinted = select(prefetch_.is_stream, streamed, hinted);
  }
  return select(reads_words, reinterpret(gathered.type(), hinted), gathered);
}

// (lane, vector, step, panel) of K, transposed. Widening is faster from memory than from registers.
Func AttentionSteps::pack_keys(const Expr &reads_words, const LoopLevel &level) const {
  const widen_type type = inputs_.spec.key;
  const int halves = 4 / info(type).bytes();
  Func stored("stored_keys");
  at(stored, {lane, vector, step, panel}) = key_value(reads_words);
  Func keys("keys");
  at(keys, {lane, vector, step, panel}) = inputs_.as_f32(
      type, at(stored, {vector % halves * lanes_ + lane, vector / halves, step, panel}));

  const auto keep = [&](Func packed, int width) {
    packed.compute_at(level).store_in(MemoryType::Heap).never_partition_all();
    packed.bound(lane, 0, width).bound(vector, 0, vectors_ * lanes_ / width).vectorize(lane);
    packed.bound(step, 0, extent_of(inputs_.q, 0)).bound_extent(panel, 1);
  };
  keep(stored, lanes_ * halves);
  stored.reorder(lane, step, vector);
  const int side = 16 / info(type).bytes();
  if (few_) {
    stored.unroll(step, side, TailStrategy::RoundUp).unroll(vector).specialize(prefetch_.is_stream);
  } else if (reads_words.defined()) {
    stored.specialize(reads_words).unroll(step, side, TailStrategy::RoundUp);
  }
  // A few rows widen as they multiply, which keeps other pipes busy.
  if (few_ || halves == 1) return keys;
  keep(keys, lanes_);
  return keys.unroll(vector);
}

void AttentionSteps::define_scores(const Expr &reads_words, Func out) const {
  const Expr depth = extent_of(inputs_.q, 0);
  const int run = vectors_ * lanes_;
  Func queries("queries");
  at(queries, {step, line}) = inputs_.query(step, min(line, inputs_.rows - 1));
  const Func keys = pack_keys(reads_words, {out, panel});
  Products products = tile_products(depth, 1);
  products.a = [&](const Term &term) { return at(queries, {term.step, tile * rows_ + row}); };
  products.b = [&](const Term &term) {
    const Expr key = at(keys, {lane, vector, term.step, panel});
    const int bytes = inputs_.k.type().bytes();
    const Expr hint = ((cast<int64_t>(panel) * 2 + 1) * depth + term.step) * (run * bytes / 2);
    return few_ ? with_hint(key, inputs_.k, hint) : key;
  };
  // A lone block needs no total, which could change only the sign of a zero.
  const Expr is_short = depth <= kFloatBlock;
  const BlockSums lone = multiply_accumulate(products);
  const BlockSums blocks = multiply_accumulate(products);
  Total total = add_blocks(products, blocks);
  at(out, {column, line}) =
      inputs_.scaled(few_ ? first_of(lone) : select(is_short, first_of(lone), total(in_tile())));

  cut_into_tiles(out);
  schedule_sums(lone);
  in_registers(lone.sums, {out, tile});
  queries.compute_at(band_).store_in(MemoryType::Heap).align_storage(step, kRadix);
  queries.vectorize(step, lanes_, TailStrategy::GuardWithIf).never_partition(line);
  if (inputs_.head.empty()) queries.specialize(is_along_rows(inputs_.q));
  if (few_) return;
  out.specialize(is_short);
  total.total.update().reorder(lane, vector, row, total.blocks.x, total.blocks.y);
  hold_tile(total.total);
  in_registers(total.total, {out, tile});
  schedule_sums(blocks);
  in_registers(blocks.sums, {total.total, total.blocks.x});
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
  const int unit = exp_width(lanes_);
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
  const Expr is_whole = width % (vectors_ * lanes_) == 0;
  Func values("values");
  Products products = tile_products(inputs_.keys, few_ ? kSummedRun : 1);
  products.block_length = kMostSummedKeys;
  products.a = [&](const Term &term) {
    const Expr own = min(tile * rows_ + row, inputs_.rows - 1);
    return GemmInputs::read(weights, {k_of(products, term), own});
  };
  if (few_) {
    products.b = [&](const Term &term) {
      const Expr first = min(strip(), width / lanes_ - 1) * lanes_;
      const Expr value = widened(GemmInputs::read(v, {first + lane, k_of(products, term)}));
      // Memory is twice as fast in one stream as panel by panel.
      const auto wide = [](const Expr &number) { return cast<int64_t>(number); };
      const int used = vectors_ * lanes_;
      const Expr is_stream = prefetch_.is_stream;
      const Expr hint =
          wide(term.step * kSummedRun) * wide(select(is_stream, width, stride_of(v, 1))) +
          wide(panel) * wide(select(is_stream, kSummedRun * used, used)) +
          wide(term.member) * wide(select(is_stream, used, stride_of(v, 1)));
      return with_hint(value, v, hint * v.type().bytes());
    };
  } else {
    const int bytes = v.type().bytes();
    const Expr own = strip() * lanes_ + lane;
    const Expr read = masked(is_whole || own < width, GemmInputs::read(v, {own, step}));
    const Expr hint = cast<int64_t>(step + kKeysAhead) * stride_of(v, 1) + strip() * lanes_;
    const Expr hinted = select(vector * lanes_ * bytes % kCacheLineBytes == 0,
                               prefetching_byte(read, v, hint * bytes), read);
    const Expr stored =
        select(is_along_rows(v), hinted, GemmInputs::read(v, {min(own, width - 1), step}));
    values(lane, vector, step, panel) = strict_float(widened(stored) * v_scale);
    products.b = [&](const Term &term) { return values(lane, vector, term.step, panel); };
  }
  const BlockSums blocks = multiply_accumulate(products);
  out(column, line) = first_of(blocks);

  cut_into_tiles(out);
  schedule_sums(blocks);
  if (few_) {
    Func sums = blocks.sums;
    // Only on the stack does LLVM know that no prefetch reads them, and keep them in registers.
    sums.compute_at(out.reorder(panel, tile), tile).store_in(MemoryType::Stack);
    sums.bound_extent(tile, 1).bound_storage(panel, kFewColumns / lanes_ / vectors_);
    sums.update().reorder(blocks.terms[0].x, panel, blocks.terms[0].y);
    return;
  }
  in_registers(blocks.sums, {out, tile});
  values.compute_root().store_in(MemoryType::Heap).never_partition_all();
  values.bound(lane, 0, lanes_).bound(vector, 0, vectors_).reorder(lane, vector, panel, step);
  values.vectorize(lane).unroll(vector).specialize(is_along_rows(v)).specialize(is_whole);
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
