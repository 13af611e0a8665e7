#include "schedules/gpu/gemm/matrices.h"

namespace widen::gpu {

using namespace Halide;

static int axis_of(GemmTensor operand) {
  return operand == kA ? 1 : 0;
}

Expr line_at(Kernel &kernel, const GemmTile &tile, GemmTensor operand, const Expr &place) {
  return kernel.block(axis_of(operand)) * tile.side_of(operand).extent() + kernel.index(place);
}

Expr has_line(Kernel &kernel, GemmTensor operand, const Expr &line) {
  return line < kernel.extent(axis_of(operand));
}

TileOperands operands_of(Kernel &kernel, const GemmTile &tile, const Expr &depth, const Matrix &a,
                         const Matrix &b) {
  TileOperands operands;
  operands.conversions = kernel.conversions();
  operands.depth = depth;
  operands.batches = 1;
  operands.element = [=, &kernel](GemmTensor operand, const Expr &place, const Expr &k,
                                  const Expr &batch, const Expr &within_depth) {
    const Matrix &matrix = operand == kA ? a : b;
    const Expr line = line_at(kernel, tile, operand, place);
    return Kernel::load(matrix.tensor, storage_type(matrix.type),
                        matrix.offset(line, batch) + kernel.index(k) * matrix.k_stride,
                        within_depth && has_line(kernel, operand, line));
  };
  if (!kernel.machine.has_words) return operands;
  operands.runs[0] = WIDEN_FIELD(kernel, Int(32), runs[0]);
  operands.runs[1] = WIDEN_FIELD(kernel, Int(32), runs[1]);
  operands.run = [=, &kernel](GemmTensor operand, Runs runs, int length, const Expr &place,
                              const Expr &k, const Expr &batch, const Expr &part) {
    const Matrix &matrix = operand == kA ? a : b;
    // Past an edge, the last run repeats.
    const auto within = [&](const Expr &at, const Expr &extent, Runs along) {
      const int unit = runs == along ? length : 1;
      return kernel.index(min(at, (extent - 1) / unit * unit));
    };
    const Expr line =
        within(line_at(kernel, tile, operand, place), kernel.extent(axis_of(operand)), kRunsAcross);
    const Expr steps = within(k, cast<uint32_t>(depth), kRunsAlongK);
    const Expr offset =
        matrix.offset(line, batch) + (runs == kRunsAlongK ? steps : steps * matrix.k_stride);
    return Kernel::load_word(matrix.tensor, storage_bytes(matrix.type, length),
                             kernel.index(reinterpret<int64_t>(offset) / length), part);
  };
  return operands;
}

}  // namespace widen::gpu
