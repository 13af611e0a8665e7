// One call computes one macro-tile of the output. The runtime sizes it so that the B in use, which
// is packed or lies in panels already, fills about half of L2.
//
//   short and whole-k                        k-blocked
//     pack B                        L2        for block of K
//     for tile of rows                           pack this block of B                L2
//       pack its rows of A          L1          for tile, or band of tiles
//       for panel of columns                       pack this block of its A          L2
//         for k: multiply-add     registers        for tile of rows, for panel of columns
//         out = epilogue(sum)                        for k: multiply-add           registers
//                                                    total += block sum               L3
//                                              out = epilogue(total)
#include "schedules/cpu/gemm/gemm.h"

#include "generators/algorithms/gemm/epilogue.h"
#include "runtime/tables/extents.h"
#include "schedules/cpu/gemm/operands.h"
#include "schedules/cpu/matrices.h"

namespace widen {
namespace {

using namespace Halide;

class TiledGemm : TileCoordinates {
 public:
  TiledGemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant)
      : inputs_(inputs),
        spec_(inputs.spec),
        has_masks_(machine.has_masks),
        variant_(variant),
        tile_(variant == kGemmExact ? choose_exact_tile(spec_, machine)
                                    : choose_tile(spec_, machine)),
        operands_(inputs, machine, tile_, variant) {}

  void schedule(Func out, bool threaded) {
    Products products = operands_.products();
    products.parts = tile_parts();
    products.at.push_back(edge);
    BlockSums blocks = multiply_accumulate(products);
    const Func sums = tile_.has_matrices() ? with_rows_apart(blocks.sums, row, 2) : blocks.sums;
    Total total = add_blocks(products, {sums, {}});
    const RDom r = define_output(total, out);
    const RVar out_tile = r[kTile];

    out.update().allow_race_conditions().never_partition_all().vectorize(r[kLane]).unroll(r[kEdge]);
    if (unrolls_epilogue()) out.update().unroll(r[kRow]).unroll(r[kVector]);
    // Each of two tiles then knows its rows.
    if (is_short(variant_) && is_one_macro_tile(spec_) && spec_.m <= 2 * tile_.rows && !threaded)
      out.update().unroll(out_tile);
    hold_tile(total.total);
    Stage adding = total.total.update();
    adding.reorder(lane, vector, row, edge, panel, tile, total.blocks.x, total.blocks.y);
    adding.never_partition_all().vectorize(lane).unroll(vector).unroll(row);
    blocks.sums.compute_at(total.total, panel);
    const LoopLevel thread_level = threaded ? cut_macro_tiles(out, r) : LoopLevel::root();
    schedule_registers(blocks, thread_level);

    if (!finishes_each_tile(variant_)) {
      total.total.store_in(MemoryType::Heap).compute_at(thread_level);
      // Only a band is tall enough to be transposed.
      const Var band("band");
      if (takes_any_call(variant_))
        adding.split(tile, band, tile, kBandRows / tile_.rows, TailStrategy::GuardWithIf);
      operands_.pack_at(LoopLevel(total.total, takes_any_call(variant_) ? band : tile),
                        LoopLevel(total.total, total.blocks.x));
    } else {
      total.total.store_in(MemoryType::Stack).compute_at(out, r[kOnce]);
      operands_.pack_at(LoopLevel(out, out_tile), LoopLevel::root());
    }
  }

 private:
  // The output's loops, from the innermost. Of kEdge's two turns a panel takes one, and kOnce gives
  // its sums a place inside that choice.
  enum Loop { kLane, kRow, kVector, kOnce, kEdge, kPanel, kTile };

  // It then takes the totals from registers. GELU or an unmasked edge is too long.
  bool unrolls_epilogue() const {
    return is_short(variant_) && masks_cheaply() && spec_.activation <= WIDEN_ACTIVATION_RELU;
  }
  bool has_edge_apart() const { return widen::has_edge_apart(spec_, tile_.geometry(), variant_); }

  // AVX2, the only other target with vectors this wide, masks lanes of 32 bits and more.
  bool masks_cheaply() const {
    const auto is_wide = [](widen_type type) {
      return type == WIDEN_NO_TYPE || info(type).bytes() >= 4;
    };
    return has_masks_ || (tile_.lanes * info(spec_.acc).bytes() >= 32 && is_wide(spec_.out) &&
                          is_wide(spec_.c) && is_wide(spec_.gate));
  }

  void hold_tile(Func func) const {
    func.bound(lane, 0, tile_.lanes).bound(vector, 0, tile_.vectors).bound(row, 0, tile_.rows);
    func.bound_extent(edge, 1).vectorize(lane).unroll(vector).unroll(row);
  }

  void schedule_registers(BlockSums blocks, const LoopLevel &thread_level) {
    hold_tile(blocks.sums.store_in(MemoryType::Stack));
    for (size_t part = 0; part < blocks.terms.size(); ++part) {
      const RDom &r = blocks.terms[part];
      operands_.schedule_steps(part, blocks.sums.update(static_cast<int>(part)), r);
      operands_.step_at(part, LoopLevel(blocks.sums, r.y), thread_level);
    }
  }

  // The outputs that each version of the tile computes.
  std::vector<Expr> tile_parts() const {
    const Expr rows_left = min(inputs_.m - tile * tile_.rows, tile_.rows);
    Expr vectors_left =
        min((inputs_.n - panel * tile_.columns() - 1) / tile_.lanes + 1, tile_.vectors);
    if (has_edge_apart()) vectors_left = select(edge == 0, tile_.vectors, vectors_left);
    // Unsigned, or Halide solves these for the tile, and then cannot tell that there is just one.
    const auto within = [](const Expr &value, int least, int most) {
      return cast<uint32_t>(value - least) <= most - least;
    };
    std::vector<Expr> parts;
    for (const TileVersion &version : tile_versions(spec_, tile_, variant_)) {
      parts.push_back(within(vectors_left, version.vectors, version.vectors) &&
                      within(rows_left, version.least_rows, version.rows) &&
                      vector < version.vectors &&
                      row < static_cast<int>(round_up(version.rows, tile_.has_matrices() ? 2 : 1)));
    }
    return parts;
  }

  // Returns the loops.
  RDom define_output(const Total &total, Func out) const {
    RDom r({{0, tile_.lanes},
            {0, tile_.rows},
            {0, tile_.vectors},
            {0, 1},
            {0, has_edge_apart() ? 2 : 1},
            {0, (inputs_.n - 1) / tile_.columns() + 1},
            {0, (inputs_.m - 1) / tile_.rows + 1}},
           "place");
    const Expr is_whole = has_edge_apart() ? r[kEdge] == 0 : Internal::const_false();
    if (has_edge_apart()) r.where(is_whole == (r[kPanel] < inputs_.n / tile_.columns()));
    const Expr first_n = r[kPanel] * tile_.columns() + r[kVector] * tile_.lanes;
    r.where(is_whole || first_n < inputs_.n);
    r.where(r[kRow] < inputs_.m - r[kTile] * tile_.rows);
    if (spec_.n == 0 || spec_.n % tile_.lanes != 0)
      r.where(is_whole || first_n + r[kLane] < inputs_.n);
    // Halide cannot mask a store that has an unsafe_promise_clamped in it.
    const Expr n = Internal::promise_clamped(first_n + r[kLane], 0, inputs_.n - 1);
    const Expr m = Internal::promise_clamped(r[kTile] * tile_.rows + r[kRow], 0, inputs_.m - 1);

    EpilogueValues column;
    const auto packed = [&](const Parameter &source, auto convert) {
      return operands_.pack_columns(source, [&](const Expr &stored) {
        return convert(inputs_, stored);
      })(r[kLane], r[kVector], r[kPanel]);
    };
    if (spec_.b_scale != 0) column.b_scale = packed(inputs_.b_scale, column_scale);
    if (spec_.bias != 0) column.bias = packed(inputs_.bias, column_bias);
    out(Var("n"), Var("m")) = undef(storage_type(spec_.out));
    const Expr sum = total({r[kLane], r[kVector], r[kRow], r[kPanel], r[kTile], r[kEdge]});
    out(n, m) = epilogue(inputs_, sum, n, m, column);
    return r;
  }

  // Without the runtime the cache is unknown, so B's block is sized for an L2 of 512 KiB.
  LoopLevel cut_macro_tiles(Func out, const RDom &r) const {
    const int panel_bytes = tile_.columns() * block_length(spec_) * info(tile_.b).bytes();
    const RVar across("across");
    const RVar down("down");
    const RVar panels("panels");
    const RVar tiles("tiles");
    const RVar task("task");
    // No two iterations store to one element. Halide cannot prove that, and would not reorder them.
    for (Internal::Dim &loop : out.function().update(0).schedule().dims()) {
      if (loop.is_rvar()) loop.dim_type = Internal::DimType::PureRVar;
    }
    out.update()
        .tile(r[kPanel], r[kTile], across, down, panels, tiles, (256 << 10) / panel_bytes,
              8 * kBandRows / tile_.rows, TailStrategy::GuardWithIf)
        .fuse(across, down, task)
        .parallel(task);
    return {out, task};
  }

  const GemmInputs &inputs_;
  const Spec &spec_;
  const bool has_masks_;
  const GemmVariant variant_;
  const GemmTile tile_;
  TileOperands operands_;
};

}  // namespace

void schedule_tiled_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool threaded, Func out) {
  TiledGemm(inputs, machine, variant).schedule(out, threaded);
}

}  // namespace widen
