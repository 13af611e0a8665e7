// One call computes one rectangle of the output. The runtime sizes it so that the B in use, which
// is staged or lies in panels already, fills about half of L2.
//
//   shallow                                  deep
//     stage B                        L2        for block of K
//     for tile of rows                           stage this block of B                L2
//       stage its rows of A          L1          for band of tiles
//       for panel of columns                       stage this block of its A          L2
//         for block of K                           for tile of rows, for panel of columns
//           for k: multiply-add   registers          for k: multiply-add           registers
//           total += block sum       L1              total += block sum               L3
//         out = epilogue(total)                out = epilogue(total)
#include "schedules/cpu/gemm.h"

#include "generators/gemm_algorithm.h"
#include "generators/gemm_epilogue.h"
#include "schedules/cpu/gemm_staging.h"
#include "schedules/cpu/intrinsics.h"
#include "schedules/cpu/lowering.h"

namespace widen {
namespace {

using namespace Halide;

// An output is at row `row` of tile `tile`, and at lane `lane` of vector `vector` of panel `panel`.
const Var lane("lane");
const Var vector("vector");
const Var row("row");
const Var panel("panel");
const Var tile("tile");
const Var band("band");
const Var step("step");
const Var batch("batch");

class TiledGemm {
 public:
  TiledGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant)
      : inputs_(inputs),
        spec_(inputs.spec),
        machine_(machine),
        tile_(variant == kGemmExact ? choose_exact_tile(spec_, machine)
                                    : choose_tile(spec_, machine)),
        staging_(inputs, tile_, choose_tile(spec_, machine).geometry(), machine.has_masks),
        deep_(is_deep(variant)),
        short_(variant == kGemmShort || variant == kGemmInPlace),
        takes_any_call_(variant == kGemmDeep || variant == kGemmExact) {
    if (takes_any_call_ || !reads_a_in_place(spec_, tile_.geometry()))
      staged_a_ = staging_.stage_a(takes_any_call_);
    if (takes_any_call_ || variant == kGemmShallow || variant == kGemmShort)
      staged_b_ = staging_.stage_b();
  }

  void schedule(Func out, bool threaded) {
    Products products = make_products();
    // LLVM takes only the second factor of sdot by lane.
    if (tile_.a_by_lane) std::swap(products.a, products.b);
    const BlockSums blocks = multiply_accumulate(products);
    Total total = add_blocks(products, blocks);
    const RDom r = define_output(total, out);
    out.update().allow_race_conditions().never_partition_all().vectorize(r[0]);
    if (short_ && machine_.has_masks && spec_.activation <= WIDEN_ACTIVATION_RELU)
      out.update().unroll(r[1]).unroll(r[2]);
    schedule_registers(blocks);
    total.total.bound(lane, 0, tile_.lanes)
        .bound(vector, 0, tile_.vectors)
        .bound(row, 0, tile_.rows);
    total.total.vectorize(lane).unroll(vector).unroll(row);
    Stage adding = total.total.update();
    adding.never_partition_all().vectorize(lane).unroll(vector).unroll(row);
    adding.reorder(lane, vector, row, panel, tile, total.blocks.x, total.blocks.y);
    Func(blocks.sums).compute_at(total.total, panel);

    if (deep_) {
      total.total.store_in(MemoryType::Heap)
          .compute_at(threaded ? cut_rectangles(out, r) : LoopLevel::root());
      adding.split(tile, band, tile, kBandRows / tile_.rows, TailStrategy::GuardWithIf);
      a_level_.set(LoopLevel(total.total, band));
      b_level_.set(LoopLevel(total.total, total.blocks.x));
    } else {
      total.total.store_in(MemoryType::Stack).compute_at(out, r[3]);
      a_level_.set(LoopLevel(out, r[4]));
      b_level_.set(LoopLevel::root());
    }
    if (staged_a_.defined()) staged_a_.compute_at(a_level_);
    if (staged_b_.defined()) staged_b_.compute_at(b_level_);
  }

 private:
  Expr n() const { return panel * tile_.columns() + vector * tile_.lanes + lane; }
  Expr m() const { return tile * tile_.rows + row; }
  // Rows past the edge repeat the last one, and are never stored.
  Expr clamped_m() const { return min(m(), inputs_.m - 1); }

  // Where the dot instruction is modelled, the members of a word are taken one by one.
  bool models_pairs() const { return tile_.b == WIDEN_BF16 && machine_.modelled; }
  Expr stored_member(const Term &term) const {
    return models_pairs() ? 1 - term.member : term.member;
  }

  Expr multiplicand(const Expr &value) const {
    if (tile_.b != WIDEN_BF16) return value;
    return models_pairs() ? inputs_.conversions.widen(WIDEN_BF16, value, Float(32))
                          : reinterpret(BFloat(16), value);
  }

  Expr member_of(const Expr &word, const Term &term, widen_type type) const {
    if (tile_.group == 1) return word;
    if (models_pairs()) return cast<uint16_t>(word >> cast<uint32_t>(16 * stored_member(term)));
    return word_member(word, term.member, storage_type(type));
  }

  Expr a(const Term &term) {
    if (tile_.a_by_lane) {
      // Each part of the sum gets a column of its own.
      Func column("a_column");
      column(row, tile, step, batch) = staged_a_(step, m(), batch);
      a_columns_.push_back(column);
      return member_of(column(row, tile, term.step, term.batch), term, tile_.a);
    }
    if (staged_a_.defined())
      return multiplicand(member_of(staged_a_(term.step, m(), term.batch), term, tile_.a));
    return GemmInputs::read(inputs_.a, {term.step * tile_.group + term.member, clamped_m()},
                            term.batch);
  }

  Expr b(const Term &term) const {
    if (staged_b_.defined()) {
      return multiplicand(member_of(
          staged_b_(vector * tile_.lanes + lane, term.step, panel, term.batch), term, tile_.b));
    }
    const Expr index = (vector * tile_.lanes + lane) * tile_.group + stored_member(term);
    const Expr stored = GemmInputs::read(inputs_.panels, {index, term.step, panel});
    if (tile_.group > 1 || spec_.b_zero == 0) return multiplicand(staging_.convert_b(stored, n()));
    return cast(storage_type(tile_.b), cast<int32_t>(stored) - b_zero_(lane, vector, panel));
  }

  // A vector of one value for each column, padded to whole panels.
  template <typename Convert>
  Func stage_columns(const Parameter &source, const Convert &convert) const {
    Func staged("staged_" + source.name());
    staged(lane, vector, panel) = convert(masked(n() < inputs_.n, GemmInputs::read(source, {n()})));
    staged.compute_root().store_in(MemoryType::Heap).never_partition_all();
    staged.bound(lane, 0, tile_.lanes).bound(vector, 0, tile_.vectors).vectorize(lane);
    staged.specialize(stride_of(source, 0) == 1);
    return staged;
  }

  Products make_products() {
    if (spec_.b_zero != 0)
      b_zero_ = stage_columns(inputs_.b_zero, [](const Expr &zero) { return cast<int32_t>(zero); });
    Products products;
    products.at = {lane, vector, row, panel, tile};
    products.a = [this](const Term &term) { return a(term); };
    products.b = [this](const Term &term) { return b(term); };
    products.accumulator = storage_type(spec_.acc);
    products.depth = inputs_.k;
    products.batches = inputs_.batches;
    products.zero = inputs_.opaque_zero();
    products.blocks = short_            ? Products::kOne
                      : takes_any_call_ ? Products::kAnyNumber
                                        : Products::kAtLeastOne;
    products.block_length = short_ ? short_depth(spec_, tile_.geometry()) : block_length(spec_);
    products.group = tile_.group;
    const bool offset = spec_.a_zero != 0 || spec_.b_zero != 0 || staging_.a_offset() != 0 ||
                        staging_.b_offset() != 0;
    if (offset && tile_.group > 1) {
      products.correction = [this, products](const Expr &block, const Expr &batch) {
        return correction(products, block, batch);
      };
    }

    const Expr rows_left = min(inputs_.m - tile * tile_.rows, tile_.rows);
    const Expr vectors_left =
        min((inputs_.n - panel * tile_.columns() - 1) / tile_.lanes + 1, tile_.vectors);
    // Unsigned, or Halide solves these for the tile, and then cannot tell that there is just one.
    const auto within = [](const Expr &value, int least, int most) {
      return cast<uint32_t>(value - least) <= most - least;
    };
    products.parts.clear();
    for (const TileVersion &version : tile_versions(spec_, tile_)) {
      products.parts.push_back(within(vectors_left, version.vectors, version.vectors) &&
                               within(rows_left, version.least_rows, version.rows) &&
                               vector < version.vectors && row < version.rows);
    }
    return products;
  }

  // With a and b as staged, and their zero points offset alike, a block of `count` terms has
  //   sum (a - a_zero)(b - b_zero) = sum ab - a_zero sum b - b_zero (sum a - count a_zero)
  Expr correction(const Products &products, const Expr &block, const Expr &batch) {
    const auto wrapping = [](const Expr &value) { return cast<uint32_t>(value); };
    Expr a_zero = staging_.a_offset();
    if (spec_.a_zero != 0) a_zero += GemmInputs::read(inputs_.a_zero, {clamped_m()});
    Expr b_zero = staging_.b_offset();
    if (spec_.b_zero != 0) b_zero += b_zero_(lane, vector, panel);

    Expr lost = wrapping(0);
    if (spec_.a_zero != 0 || staging_.a_offset() != 0)
      lost += wrapping(a_zero) * wrapping(column_sum(products, block, batch));
    if (spec_.b_zero != 0 || staging_.b_offset() != 0) {
      const Expr count = min(inputs_.k - block * products.block_length, products.block_length);
      lost += wrapping(b_zero) * wrapping(row_sum(products, block, batch) - count * a_zero);
    }
    return wrapping(0) - lost;
  }

  Expr column_sum(Products products, const Expr &block, const Expr &batch) {
    if (!staged_b_.defined()) {
      // Packed weights bring the sums of all their blocks, which count once in each batch.
      const Expr offset = cast<int64_t>(inputs_.k) * staging_.b_offset();
      const Func sums = stage_columns(
          inputs_.column_sums, [&](const Expr &sum) { return cast<uint32_t>(sum + offset); });
      return select(block == 0, sums(lane, vector, panel), 0);
    }
    products.at = {lane, vector, panel};
    // Ones that the compiler could see would cost it the dot instruction.
    products.a = [&](const Term &) {
      return cast(storage_type(tile_.a), inputs_.opaque_zero() + 1);
    };
    BlockSums sums = multiply_accumulate(products, "column_sum");
    Func held = sums.sums.in();
    held.compute_at(b_level_).store_in(MemoryType::Heap).vectorize(lane).unroll(vector);
    held.bound(lane, 0, tile_.lanes).bound(vector, 0, tile_.vectors);
    const RDom &r = sums.terms[0];
    sums.sums.compute_at(held, panel).vectorize(lane).unroll(vector);
    sums.sums.update()
        .reorder(r.x, lane, vector, r.y)
        .atomic()
        .vectorize(r.x)
        .vectorize(lane)
        .unroll(vector);
    return sums.sums(lane, vector, panel, block, batch);
  }

  // Each lane sums every lanes-th word of the row, and then the lanes are added.
  Expr row_sum(Products products, const Expr &block, const Expr &batch) {
    const Expr steps = (inputs_.k - 1) / tile_.group + 1;
    products.at = {lane, row, tile};
    products.a = [&](const Term &term) {
      // Staged rows are padded with zeros to whole vectors.
      return word_member(staged_a_(term.step * tile_.lanes + lane, m(), term.batch), term.member,
                         storage_type(tile_.a));
    };
    products.b = [&](const Term &) {
      return cast(storage_type(tile_.b), inputs_.opaque_zero() + 1);
    };
    products.depth = ((steps - 1) / tile_.lanes + 1) * tile_.group;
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
    lanes.sums.update().reorder(r.x, lane, r.y).atomic().vectorize(r.x).vectorize(lane);
    return sums(row, tile, block, batch);
  }

  // Returns the loops: (lane, row, vector, panel, tile).
  RDom define_output(const Total &total, Func out) const {
    RDom r({{0, tile_.lanes},
            {0, tile_.rows},
            {0, tile_.vectors},
            {0, (inputs_.n - 1) / tile_.columns() + 1},
            {0, (inputs_.m - 1) / tile_.rows + 1}},
           "place");
    const Expr first_n = r[3] * tile_.columns() + r[2] * tile_.lanes;
    r.where(first_n < inputs_.n);
    r.where(r[1] < inputs_.m - r[4] * tile_.rows);
    if (spec_.n == 0 || spec_.n % tile_.lanes != 0) r.where(first_n + r[0] < inputs_.n);
    // Halide cannot mask a store that has an unsafe_promise_clamped in it.
    const Expr n = Internal::promise_clamped(first_n + r[0], 0, inputs_.n - 1);
    const Expr m = Internal::promise_clamped(r[4] * tile_.rows + r[1], 0, inputs_.m - 1);

    ColumnValues column;
    const auto staged = [&](const Parameter &source, auto convert) {
      return stage_columns(source, [&](const Expr &stored) { return convert(inputs_, stored); })(
          r[0], r[2], r[3]);
    };
    if (spec_.b_scale != 0) column.scale = staged(inputs_.b_scale, column_scale);
    if (spec_.bias != 0) column.bias = staged(inputs_.bias, column_bias);
    out(Var("n"), Var("m")) = undef(storage_type(spec_.out));
    out(n, m) = epilogue(inputs_, total({r[0], r[2], r[1], r[3], r[4]}), n, m, column);
    return r;
  }

  // Without the runtime the cache is unknown, so B's block is sized for an L2 of 512 KiB.
  LoopLevel cut_rectangles(Func out, const RDom &r) const {
    const int panel_bytes = tile_.columns() * block_length(spec_) * info(tile_.b).bytes();
    const RVar across("across");
    const RVar down("down");
    const RVar panels("panels");
    const RVar tiles("tiles");
    const RVar task("task");
    out.update()
        .tile(r[3], r[4], across, down, panels, tiles, (256 << 10) / panel_bytes,
              8 * kBandRows / tile_.rows, TailStrategy::GuardWithIf)
        .fuse(across, down, task)
        .parallel(task);
    return {out, task};
  }

  void schedule_registers(BlockSums blocks) const {
    blocks.sums.bound(lane, 0, tile_.lanes)
        .bound(vector, 0, tile_.vectors)
        .bound(row, 0, tile_.rows);
    blocks.sums.store_in(MemoryType::Stack).vectorize(lane).unroll(vector).unroll(row);
    for (size_t part = 0; part < blocks.terms.size(); ++part) {
      const RDom &r = blocks.terms[part];
      Stage adding = blocks.sums.update(static_cast<int>(part));
      if (models_pairs()) {
        adding.reorder(lane, vector, row, r.x, r.y);
      } else {
        adding.reorder(r.x, lane, vector, row, r.y);
        if (tile_.group > 1) adding.atomic().vectorize(r.x);
      }
      adding.never_partition_all().vectorize(lane).unroll(vector).unroll(row);
      if (tile_.a_by_lane) {
        Func column = a_columns_[part];
        // Hoisted, or it takes over a stack slot of the staging, and then stays in memory.
        column.compute_at(blocks.sums, r.y).hoist_storage_root();
        column.store_in(MemoryType::Stack).bound(row, 0, tile_.rows).bound_extent(step, 1);
        column.vectorize(row, tile_.lanes).unroll(row);
      }
    }
  }

  const GemmInputs &inputs_;
  const Spec &spec_;
  const Machine &machine_;
  const GemmTile tile_;
  const Staging staging_;
  const bool deep_, short_, takes_any_call_;
  Func staged_a_, staged_b_, b_zero_;  // undefined where the input is read in place
  std::vector<Func> a_columns_;        // one step of a tile's rows, in registers
  LoopLevel a_level_, b_level_;
};

}  // namespace

void schedule_tiled_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool threaded, Func out) {
  TiledGemm(inputs, machine, variant).schedule(out, threaded);
}

}  // namespace widen
