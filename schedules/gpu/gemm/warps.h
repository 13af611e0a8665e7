// Where the threads of a tile lie, if its warps use tensor cores.
#pragma once

#include "schedules/gpu/gemm/tile.h"

namespace widen::gpu {

// Among the threads of the tile's columns and rows. Those of a warp form a patch of 4 by 8.
struct Seat {
  Halide::Expr across, down;

  static Seat of_thread(const GemmTile &tile, const Halide::Expr &thread) {
    const Halide::Expr warp = thread / (kQuadLanes * kWarpQuads);
    return {warp % warps_across(tile) * kQuadLanes + thread % kQuadLanes,
            warp / warps_across(tile) * kWarpQuads + thread / kQuadLanes % kWarpQuads};
  }
  Halide::Expr thread(const GemmTile &tile) const {
    const Halide::Expr warp = down / kWarpQuads * warps_across(tile) + across / kQuadLanes;
    return (warp * kWarpQuads + quad()) * kQuadLanes + place_in_quad();
  }
  Halide::Expr quad() const { return down % kWarpQuads; }
  Halide::Expr place_in_quad() const { return across % kQuadLanes; }

  // The row or column of the tile that this thread gives its share of, as gpu/mma.h asks.
  Halide::Expr line_to_give(const GemmTile &tile, GemmTensor operand,
                            const Halide::Expr &own) const {
    if (operand == kA) return tile.rows.place(down, own);
    return tile.columns.place(across / kQuadLanes * kQuadLanes + quad() / 2,
                              own / 2 * 2 + quad() % 2);
  }

 private:
  static int warps_across(const GemmTile &tile) { return tile.columns.threads / kQuadLanes; }
};

}  // namespace widen::gpu
