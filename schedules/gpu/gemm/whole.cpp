#include "schedules/gpu/whole.h"
#include "generators/algorithms/gemm/epilogue.h"
#include "schedules/gpu/gemm/sums.h"

namespace widen::gpu {

using namespace Halide;

void schedule_whole_gemm(const GemmInputs &inputs, const Machine &machine, Func out) {
  const Spec &spec = inputs.spec;
  const GemmTile tile = choose_tile(spec, machine, kTiled);
  const int width = tile.columns.extent();
  const int height = tile.rows.extent();
  const Var tile_x("tile_x");
  const Var tile_y("tile_y");
  // Past the edge, a tile repeats the last row or column.
  const auto line = [&](GemmTensor operand, const Expr &place) {
    return operand == kA ? min(tile_y * height + place, inputs.m - 1)
                         : min(tile_x * width + place, inputs.n - 1);
  };
  TileOperands operands;
  operands.conversions = inputs.conversions;
  operands.depth = inputs.k;
  operands.batches = inputs.batches;
  operands.position = {tile_x, tile_y};
  operands.element = [&](GemmTensor operand, const Expr &place, const Expr &k, const Expr &batch,
                         const Expr &within_depth) {
    const Expr readable = select(within_depth, cast<int32_t>(k), 0);
    const Expr stored = operand == kA
                            ? GemmInputs::read(inputs.a, {readable, line(kA, place)}, batch)
                            : GemmInputs::read(inputs.b, {line(kB, place), readable}, batch);
    return select(within_depth, stored, cast(stored.type(), 0));
  };
  operands.zero_point = [&](GemmTensor operand, const Expr &place) {
    return GemmInputs::read(operand == kA ? inputs.a_zero : inputs.b_zero, {line(operand, place)});
  };
  TileSums sums(spec, tile, operands);

  const Var n("n");
  const Var m("m");
  Func sum("sum");
  sum(n, m, tile_x, tile_y) = sums(n, m);
  out(n, m) = epilogue(inputs, sum(n % width, m % height, n / width, m / height), n, m);

  const Var thread("thread");
  const Var item("item");
  out.tile(n, m, tile_x, tile_y, n, m, width, height, TailStrategy::GuardWithIf);
  out.split(m, item, m, kThreads / width).fuse(n, m, thread).reorder(item, thread);
  out.gpu_threads(thread).gpu_blocks(tile_x, tile_y).never_partition_all();
  sums.schedule({out, tile_x}, machine);
}

}  // namespace widen::gpu
