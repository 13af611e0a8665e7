// Rounded A times a block format. Lanes are columns, so no sum crosses a vector.
//
//   for panel of columns, for block of K         with one row:
//     for group                                    for group, for each few vectors
//       decode its codes              L1             decode the codes                 registers
//       for tile of rows                             add the one row's byte products  registers
//         for word: add byte products registers      block sum += that, scaled        registers
//         block sum += that, scaled   L1
//     total += block sum              L2           total += block sum                 L1
//   out = epilogue(total)                        out = epilogue(total)
#include "generators/algorithms/gemm/epilogue.h"
#include "generators/algorithms/gemm/quantized.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/records.h"

namespace widen {
namespace {

using namespace Halide;

constexpr int kBlockGroups = kFloatBlock / kGroupLength;

// Half of the registers hold a tile's sums.
int tile_vectors(const Machine &machine, int rows) {
  return machine.registers / 2 / rows / (machine.byte_dot.products == 1 ? 2 : 1);
}

class BlockGemm {
 public:
  BlockGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant, Func rounded)
      : inputs_(inputs),
        format_(block_format(inputs.spec.b)),
        shape_(geometry_of(variant, block_geometry(inputs.spec, machine))),
        vectors_(shape_.tile_rows == 1 ? 2 : tile_vectors(machine, shape_.tile_rows)),
        parts_(shape_.panel_columns / shape_.lanes / vectors_),
        split_(format_, machine.byte_dot),
        reader_(inputs, shape_.lanes, shape_.panel_columns),
        rounded_(std::move(rounded)) {
    if (is_transposed(variant)) transposed_ = reader_.copy(kTransposedB);
  }

  void schedule(Func out) {
    Products products(inputs_);
    products.at = {lane, vector, row, tile, part, panel};
    auto [blocks, segments] = accumulate_groups(products, split_, operands(), has_long_records());
    Total total = add_blocks(products, blocks);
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
    blocks.sums.update().reorder(lane, vector, row, tile, part, blocks.terms[0].x);
    const LoopLevel block_level(total.total, total.blocks.x);
    blocks.sums.compute_at(block_level);
    if (one_row()) {
      for (Func each : {total.total, blocks.sums}) each.bound(tile, 0, 1);
      // These groups take their low bits from the same words, by constant shifts. More would spill.
      const int sharing = 8 / format_.low.bits * format_.low.run / kGroupLength;
      if (has_long_records() && sharing > 1)
        blocks.sums.update().unroll(blocks.terms[0].x, sharing);
      blocks.sums.store_in(MemoryType::Stack).bound_extent(panel, 1).unroll(part);
      blocks.sums.update().unroll(part);
      adding.unroll(part);
    }
    for (Func &sums : segments) {
      in_registers(hold_tile(sums), LoopLevel(blocks.sums, tile)).bound_extent(tile, 1);
      const RVar words = sums.rvars(0).front();
      sums.update().reorder(lane, vector, row, words).vectorize(lane).unroll(vector).unroll(row);
      // Unrolled for a whole tile, LLVM reorders the additions until they spill.
      if (one_row()) sums.update().unroll(words);
    }
    schedule_weights(block_level, LoopLevel(blocks.sums, one_row() ? tile : part));
  }

 private:
  bool one_row() const { return shape_.tile_rows == 1; }
  bool has_long_records() const { return info(format_.type).record_elements > kGroupLength; }
  Expr strip() const { return (panel * parts_ + part) * vectors_ + vector; }
  Expr group_in_record() const { return has_long_records() ? Expr(group) : 0; }

  Record record() const {
    const Expr number = has_long_records() ? Expr(block) : block * kBlockGroups + group;
    return transposed_.defined() ? reader_.copied(transposed_, lane, strip(), number)
                                 : reader_.packed(lane, strip(), number);
  }

  // The last tile has all its rows: the runtime pads them, and a whole pipeline repeats the last.
  Expr a_word(const Expr &at) const {
    const Expr m = tile * shape_.tile_rows + row;
    const Expr number = block * kBlockGroups + group;
    if (!rounded_.defined()) return GemmInputs::read(inputs_.rounded_a, {at, m, number});
    return rounded_(at, m, Internal::promise_clamped(number, 0, inputs_.k / kGroupLength - 1));
  }

  // Keeps a value for each column of a group, unless it is undefined.
  Expr kept(const Expr &value) {
    if (!value.defined()) return {};
    Func scales = scales_.emplace_back("scales");
    scales(lane, vector, part, group, block, panel) = value;
    return scales(lane, vector, part, group, block, panel);
  }

  QuantizedOperands::OfSegment of_segment(const Segment &segment, const Expr &at) {
    const Expr first = group_in_record() * kGroupLength + 4 * segment.first_word;
    Expr decoded = split_.operand(segment, record().unsigned_codes(first + 4 * word, 4));
    if (codes_.empty() && !transposed_.defined()) {
      const Expr hinted = reader_.with_packed_hints(decoded, strip(), block * kBlockGroups + group);
      decoded = select(word == 0, hinted, decoded);
    }
    Func codes = codes_.emplace_back("codes");
    codes(lane, vector, word, part, group, block, panel) = decoded;
    codes.bound(word, 0, segment.words).unroll(word);
    return {a_word(segment.first_word + at), codes(lane, vector, at, part, group, block, panel),
            segment.correction >= 0 ? a_word(correction_word(format_, segment.correction)) : Expr(),
            kept(record().factor(first))};
  }

  QuantizedOperands operands() {
    QuantizedOperands all;
    all.of_segment = [this](const Segment &segment, const Expr &at) {
      return of_segment(segment, at);
    };
    all.step = reinterpret<float>(a_word(kStepWord));
    all.scale = kept(record().scale(group_in_record()));
    all.offset = kept(record().offset(group_in_record()));
    if (format_.has_offset_factors()) {
      for (const int half : {0, 1}) {
        const Expr factor = record().offset_factor(group * kGroupLength + 16 * half);
        all.half_sums[half] = reinterpret<float>(a_word(kSumWord + half));
        all.offset_factors[half] = kept(cast<float>(factor));
      }
    } else if (format_.has_offset()) {
      all.sum_of_a = reinterpret<float>(a_word(kSumWord));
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
    for (const Var &outer : {part, group, block, panel}) func.bound_extent(outer, 1);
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
      each.bound(part, 0, parts_).bound(group, 0, kBlockGroups).unroll(group);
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

  // Without the runtime, each task takes a macro-tile of the size that it would plan for many rows.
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
  const int vectors_;  // in a tile
  const int parts_;    // of a panel, each as wide as a tile
  const GroupSplit split_;
  const RecordReader reader_;
  const Func rounded_;  // undefined where the runtime has rounded A
  Func transposed_;
  std::vector<Func> codes_, scales_;
};

}  // namespace

Geometry block_geometry(const Spec &spec, const Machine &machine) {
  constexpr int kRows = 4;
  const BlockFormat &format = block_format(spec.b);
  const int lanes = machine.vector_bytes / 4;
  return {.lanes = lanes,
          .tile_rows = kRows,
          .panel_columns = std::max(tile_vectors(machine, kRows) * lanes, kBlockPanelColumns),
          .step_length = machine.byte_dot.products,
          .packed_bytes =
              4 * correction_word(format, GroupSplit(format, machine.byte_dot).corrections)};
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
