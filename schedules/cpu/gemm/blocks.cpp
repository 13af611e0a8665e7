// Rounded A times a block format. Lanes are columns, so no sum crosses a vector.
//
//   for panel of columns, for block of K         with one row:
//     for group                                    for group, for each few vectors
//       decode its codes              L1             for word: decode it, and
//       for tile of rows                               add its byte products          registers
//         for word: add byte products registers      block sum += that, scaled        registers
//         block sum += that, scaled   L1
//     total += block sum              L2           total += block sum                 L1
//   out = epilogue(total)                        out = epilogue(total)
#include <climits>
#include <stdexcept>

#include "generators/algorithms/gemm/epilogue.h"
#include "generators/algorithms/gemm/quantized.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/records.h"
#include "schedules/cpu/matrices.h"

namespace widen {
namespace {

using namespace Halide;

constexpr int kBlockGroups = kFloatBlock / kGroupLength;
constexpr int kRoundedTileRows = 4;

// Whether its many rows take a tile that is half as tall and twice as wide.
bool has_wide_tile(const Spec &spec, const Machine &machine) {
  return machine.widens_nibble_tiles && machine.tile_vectors == 0 && machine.tile_rows == 0 &&
         (spec.b == WIDEN_Q4_0 || spec.b == WIDEN_MXFP4);
}

// Half of the registers hold a tile's sums. But each panel is a stream from memory, and few streams
// are fastest.
int tile_vectors(const Spec &spec, const Machine &machine, bool one_row) {
  if (machine.tile_vectors != 0) return machine.tile_vectors;
  const int rows = kRoundedTileRows / (has_wide_tile(spec, machine) && !one_row ? 2 : 1);
  return std::min(machine.registers / 2 / rows / (machine.byte_dot.products == 1 ? 2 : 1),
                  (one_row ? 1 : 2) * kBlockPanelColumns * 4 / machine.vector_bytes);
}

class BlockGemm {
 public:
  BlockGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant, Func rounded)
      : inputs_(inputs),
        format_(block_format(inputs.spec.b)),
        shape_(geometry_of(variant, block_geometry(inputs.spec, machine))),
        vectors_(std::min(tile_vectors(inputs.spec, machine, one_row()),
                          one_row() && !machine.has_lane_operands ? 2 : INT_MAX)),
        parts_(shape_.panel_columns / shape_.lanes / vectors_),
        split_(format_, machine.byte_dot, one_row()),
        places_(format_, machine.byte_dot),
        reader_(inputs, shape_.lanes, shape_.panel_columns, machine.block_prefetch_bytes,
                machine.stream_cache),
        rounded_(std::move(rounded)) {
    if (is_transposed(variant)) transposed_ = reader_.copy(kTransposedB);
  }

  void schedule(Func out) {
    Products products(inputs_);
    products.at = {lane, vector, row, tile, part, panel};
    auto [blocks, segments] = accumulate_groups(products, split_, operands(), has_long_records());
    Total total = add_blocks(
        products, {has_matrices() ? with_rows_apart(blocks.sums, row, 1) : blocks.sums, {}});
    const Var n("n");
    const Var m("m");
    const Expr strip = n / shape_.lanes;
    const Expr sum =
        total({n % shape_.lanes, strip % vectors_, m % shape_.tile_rows, m / shape_.tile_rows,
               strip / vectors_ % parts_, n / shape_.panel_columns});
    out(n, m) = epilogue(inputs_, sum, n, m);
    const LoopLevel thread_level =
        rounded_.defined() ? cut_macro_tiles(out, n, m) : LoopLevel::root();
    out.vectorize(n, shape_.lanes, TailStrategy::GuardWithIf);

    for (Func each : {total.total, blocks.sums}) {
      hold_tile(each.store_in(MemoryType::Heap).bound(part, 0, parts_));
      each.update().never_partition_all().vectorize(lane).unroll(vector).unroll(row);
    }
    total.total.compute_at(thread_level);
    Stage adding = total.total.update();
    adding.reorder(lane, vector, row, tile, part, total.blocks.x, total.blocks.y, panel);
    const LoopLevel block_level(total.total, total.blocks.x);
    blocks.sums.compute_at(block_level);
    Stage scaling = blocks.sums.update();
    const RVar run("run");
    const RVar in_run("in_run");
    scaling.split(blocks.terms[0].x, run, in_run, run_groups()).unroll(in_run);
    scaling.reorder(lane, vector, row, tile, part, in_run, run);
    if (interleaves()) scaling.reorder(in_run, tile, part);
    if (one_row()) {
      for (Func each : {total.total, blocks.sums}) each.bound(tile, 0, 1);
      blocks.sums.store_in(MemoryType::Stack).bound_extent(panel, 1).unroll(part);
      scaling.unroll(part);
      adding.unroll(part);
    }
    for (Func &sums : segments) {
      in_registers(hold_tile(sums), LoopLevel(blocks.sums, tile)).bound_extent(tile, 1);
      const RVar words = sums.rvars(0).front();
      sums.update().reorder(lane, vector, row, group, words);
      sums.update().vectorize(lane).unroll(vector).unroll(row).unroll(group);
      if (has_matrices() || (one_row() && !interleaves())) sums.update().unroll(words);
    }
    schedule_weights(block_level, LoopLevel(blocks.sums, one_row() ? tile : part));
  }

 private:
  bool one_row() const { return shape_.tile_rows == 1; }
  bool has_matrices() const { return split_.method == GroupSplit::kByMatrices; }
  bool has_long_records() const { return info(format_.type).record_elements > kGroupLength; }
  // For one row, the groups that share their words are unrolled, and so know their shifts.
  int run_groups() const {
    return one_row() && has_long_records() && format_.low.run >= kGroupLength ? 4 : 1;
  }
  // If all four share each word, they take it together.
  bool interleaves() const { return one_row() && format_.low.bits == 2; }
  Expr strip() const { return (panel * parts_ + part) * vectors_ + vector; }
  Expr group_in_record() const { return has_long_records() ? Expr(group) : 0; }

  Record record() const {
    const Expr number = has_long_records() ? Expr(block) : block * kBlockGroups + group;
    return transposed_.defined() ? reader_.copied(transposed_, lane, strip(), number)
                                 : reader_.packed(lane, strip(), number);
  }

  // The last tile has all its rows: the runtime pads them, and a whole pipeline repeats the last.
  Expr a_word(const Expr &at, const Expr &of_row) const {
    const Expr m = tile * shape_.tile_rows + of_row;
    const Expr number = block * kBlockGroups + group;
    if (!rounded_.defined()) return GemmInputs::read(inputs_.rounded_a, {at, m, number});
    return rounded_(at, m, Internal::promise_clamped(number, 0, inputs_.k / kGroupLength - 1));
  }

  // With matrices, the lanes of an even row's vector are its first and third columns, each for this
  // row and the next. The odd row's has the other two columns.
  Expr by_row(int at) const {
    if (!has_matrices()) return a_word(at, row);
    return alternating(a_word(at, row / 2 * 2), a_word(at, row / 2 * 2 + 1), lane);
  }
  Expr by_column(const Expr &value) const {
    return has_matrices() ? butterfly(value, value, 1, row % 2) : value;
  }

  // With matrices, this word and the next of both rows.
  Expr q_at(const Expr &at) const {
    if (!has_matrices()) return a_word(at, row);
    const auto four = [&](int member) { return a_word(at / 4 * 4 + lane, row / 2 * 2 + member); };
    return butterfly(four(0), four(1), 2, at / 2 % 2);
  }

  // Keeps a value for each column of a group, unless it is undefined or its one use is as cheap.
  Expr kept(const Expr &value) {
    if (!value.defined() || interleaves() || (one_row() && !has_long_records())) return value;
    Func scales = scales_.emplace_back("scales");
    scales(lane, vector, part, group, block, panel) = value;
    return by_column(scales(lane, vector, part, group, block, panel));
  }

  Expr factor(int at_word) {
    return kept(record().factor(group_in_record() * kGroupLength + 4 * at_word));
  }

  // The word that begins with this weight of the group.
  Expr codes_at(const Expr &in_group) const {
    const Expr index = group_in_record() * kGroupLength + in_group;
    return split_.dot.unsigned_codes ? record().unsigned_codes(index, 4)
                                     : record().signed_codes(index);
  }

  Expr with_hints(const Expr &value) const {
    return transposed_.defined()
               ? value
               : reader_.with_packed_hints(value, strip(), block * kBlockGroups + group);
  }

  // Of a word of q, if a tile would take it in pairs.
  QuantizedOperands::Words narrowed_q() const {
    Func bytes("q_bytes");
    const auto pair = [&](int odd) {
      return GemmInputs::read(inputs_.rounded_a, {word + odd * kGroupWords, 0, group}) & 0x00FF00FF;
    };
    bytes(word, group) = pair(0) | pair(1) << 8;
    bytes.compute_root().store_in(MemoryType::Heap).bound(word, 0, kGroupWords).vectorize(word);
    return [=](const Expr &at) {
      return Expr(bytes(at, Internal::promise_clamped(block * kBlockGroups + group, 0,
                                                      inputs_.k / kGroupLength - 1)));
    };
  }

  // Decodes a group once for all the tiles.
  QuantizedOperands::Words kept_codes() {
    Expr decoded = codes_at(4 * (word % kGroupWords));
    if (split_.folds)
      decoded = split_.folded(decoded,
                              select(word < kGroupWords / 2, factor(0), factor(kGroupWords / 2)));
    if (has_matrices())
      decoded = butterfly(codes_at(word / 2 * 8), codes_at(word / 2 * 8 + 4), 1, word % 2);
    if (places_.has_pairs) decoded = alternate_bytes(decoded, word >= kGroupWords);
    Func codes = codes_.emplace_back("codes");
    codes(lane, vector, word, part, group, block, panel) =
        select(word == 0, with_hints(decoded), decoded);
    codes.bound(word, 0, places_.step).unroll(word);
    const Expr side = has_matrices() ? row % 2 : 0;
    return [=](const Expr &at) {
      return Expr(codes(lane, vector, at + side, part, group, block, panel));
    };
  }

  Expr correction(const Segment &segment, const QuantizedOperands::Words &codes) {
    if (!split_.corrects()) return {};
    const int first = one_row() ? places_.row_corrections : places_.corrections;
    Expr of_row = by_row(first + segment.first_word / segment.words);
    if (!places_.has_pairs) return of_row;
    Expr sum = 0;
    for (int at = 0; at < kGroupWords; ++at)
      sum -= GroupSplit::excess_of_codes(codes(at), codes(at + kGroupWords));
    Func of_column = codes_.emplace_back("column_correction");
    of_column(lane, vector, part, group, block, panel) = bits_of(sum);
    return of_row + of_column(lane, vector, part, group, block, panel);
  }

  QuantizedOperands operands() {
    using Words = QuantizedOperands::Words;
    Words q = [this](const Expr &at) { return q_at(at); };
    if (one_row() && places_.has_pairs) q = narrowed_q();
    Words codes = [this](const Expr &at) { return codes_at(4 * at); };
    if (!one_row()) codes = kept_codes();
    QuantizedOperands all;
    all.of_segment = [=](const Segment &segment) {
      const int first = segment.first_word;
      return QuantizedOperands::OfSegment{[=](const Expr &at) { return q(first + at); },
                                          [=](const Expr &at) { return codes(first + at); },
                                          correction(segment, codes),
                                          split_.folds ? Expr() : factor(first)};
    };
    all.step = reinterpret<float>(by_row(places_.step));
    all.scale = kept(record().scale(group_in_record()));
    if (one_row()) all.scale = with_hints(all.scale);
    all.offset = kept(record().offset(group_in_record()));
    if (format_.has_offset_factors()) {
      for (const int half : {0, 1}) {
        const Expr factor = record().offset_factor(group * kGroupLength + 16 * half);
        all.half_sums[half] = reinterpret<float>(by_row(places_.sums + half));
        all.offset_factors[half] = kept(cast<float>(factor));
      }
    } else if (format_.has_offset()) {
      all.sum_of_a = reinterpret<float>(by_row(places_.sums));
    }
    return all;
  }

  Func &hold_vectors(Func &func) const {
    return func.bound(lane, 0, shape_.lanes)
        .bound(vector, 0, vectors_)
        .vectorize(lane)
        .unroll(vector);
  }
  Func &hold_tile(Func &func) const {
    return hold_vectors(func).bound(row, 0, shape_.tile_rows).unroll(row);
  }
  // Or in L1, if a loop that is not unrolled indexes it.
  Func &in_registers(Func &func, const LoopLevel &level) const {
    for (const Var &outer : {part, block, panel}) func.bound_extent(outer, 1);
    func.bound_extent(group, interleaves() ? run_groups() : 1).unroll(group);
    return func.compute_at(level).store_in(MemoryType::Stack);
  }

  void schedule_weights(const LoopLevel &block_level, const LoopLevel &part_level) {
    for (Func &each : codes_) in_registers(hold_vectors(each), part_level);
    for (Func &each : scales_) {
      hold_vectors(each);
      if (!has_long_records()) {
        in_registers(each, part_level);
        continue;
      }
      // Unrolled, each group knows where its bits lie.
      each.compute_at(block_level).store_in(MemoryType::Heap);
      each.bound(part, 0, parts_).bound(group, 0, kBlockGroups).unroll(group).reorder(group, part);
    }
    if (!transposed_.defined()) return;
    if (has_long_records()) {
      transposed_.compute_at(block_level).store_in(MemoryType::Heap);
    } else {
      const Var strips = transposed_.args()[2];
      transposed_.compute_at(part_level).store_in(MemoryType::Register);
      transposed_.bound_extent(strips, vectors_)
          .bound_extent(transposed_.args()[3], 1)
          .unroll(strips);
    }
  }

  // Without the runtime, each task takes a macro-tile of the size that it would plan for many
  // rows.
  static LoopLevel cut_macro_tiles(Func &out, const Var &n, const Var &m) {
    constexpr int kSide = 128;
    const Var across("across");
    const Var down("down");
    const Var task("task");
    out.tile(n, m, across, down, n, m, kSide, kSide, TailStrategy::GuardWithIf);
    out.fuse(across, down, task).parallel(task);
    return {out, task};
  }

  const Var lane{"lane"}, vector{"vector"}, row{"row"}, tile{"tile"}, part{"part"}, panel{"panel"};
  const Var word{"word"}, group{"group"}, block{"block"};
  const GemmInputs &inputs_;
  const BlockFormat &format_;
  const Geometry shape_;
  const int vectors_;  // in a tile; for one row, x86 spills with more, and ARM broadcasts less
  const int parts_;    // of a panel, each as wide as a tile
  const GroupSplit split_;
  const RoundedWords places_;
  const RecordReader reader_;
  const Func rounded_;  // undefined where the runtime has rounded A
  Func transposed_;
  std::vector<Func> codes_, scales_;
};

}  // namespace

bool is_block_tile(const Spec &spec, const Machine &machine, int rows, int vectors) {
  const bool suits_rows = rows == 1 ? spec.m == 1 : rows % 2 == 0 || !machine.byte_dot.has_matrices;
  return suits_rows && (vectors & (vectors - 1)) == 0;
}

Geometry block_geometry(const Spec &spec, const Machine &machine) {
  const BlockFormat &format = block_format(spec.b);
  const int lanes = machine.vector_bytes / 4;
  const int rows = machine.tile_rows != 0
                       ? machine.tile_rows
                       : kRoundedTileRows / (has_wide_tile(spec, machine) ? 2 : 1);
  const auto columns = [&](bool one_row) {
    return std::max(tile_vectors(spec, machine, one_row) * lanes, kBlockPanelColumns);
  };
  if (!is_block_tile(spec, machine, rows, tile_vectors(spec, machine, false)))
    throw std::invalid_argument("with quantize-a there is no such tile");
  return {.lanes = lanes,
          .tile_rows = rows,
          .panel_columns = columns(false),
          .step_length = machine.byte_dot.has_matrices ? 8 : machine.byte_dot.products,
          .packed_bytes = 4 * RoundedWords(format, machine.byte_dot).count,
          .one_row_columns = columns(true)};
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
