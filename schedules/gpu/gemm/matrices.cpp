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

Expr records_lie_in_words(Kernel &kernel) {
  Expr steps = kernel.field(kernel.index_type(), tensor_offset(kB)) |
               WIDEN_FIELD(kernel, kernel.index_type(), panel_stride);
  for (int axis = 0; axis < 3; ++axis) steps = steps | kernel.stride(kB, axis);
  return steps % 4 == 0;
}

Record record_at(Kernel &kernel, const Expr &column, const Expr &k, Reading reading) {
  const BlockFormat &format = block_format(kernel.spec.b);
  const Expr line = min(column, kernel.extent(0) - 1);
  const Expr number = min(cast<uint32_t>(k), WIDEN_FIELD(kernel, UInt(32), count) - 1) /
                      info(format.type).record_elements;
  const auto start = [&](GemmTensor tensor, const Expr &panel_stride) {
    return kernel.offset(tensor, line % kBlockPanelColumns, number) +
           line / kBlockPanelColumns * panel_stride;
  };
  const Expr words = start(kB, WIDEN_FIELD(kernel, kernel.index_type(), panel_stride));
  const Expr loose = start(kLoose, WIDEN_FIELD(kernel, kernel.index_type(), loose_panel_stride));
  const Expr word_stride = WIDEN_FIELD(kernel, UInt(32), word_stride);
  const auto by_bytes = [](GemmTensor tensor, const Expr &first, int bytes) {
    return joined_bytes(bytes, [&](int at) {
      return Kernel::load(tensor, UInt(8), first + at, Internal::const_true());
    });
  };
  // A record with loose bytes lies in words only if it is packed, which aligns those too.
  const auto aligned = [reading, &kernel](GemmTensor tensor, const Expr &first, int bytes,
                                          const Expr &further) {
    const Expr index = kernel.index(reinterpret<int64_t>(first) / bytes) + kernel.index(further);
    if (reading == Reading::kEarlyWords) return Kernel::load_word(tensor, bytes, index);
    return cast<uint32_t>(Kernel::load(tensor, UInt(8 * bytes), index, Internal::const_true()));
  };
  const auto read = [=, &kernel, &format](const Expr &at, int bytes) {
    if (format.loose_bytes() != 0 && Internal::is_const(at, format.scale_at))
      return reading == Reading::kBytes ? by_bytes(kLoose, loose, bytes)
                                        : aligned(kLoose, loose, bytes, 0);
    const Expr within = cast<uint32_t>(at - format.words_at());
    if (reading == Reading::kBytes)
      return by_bytes(kB, words + kernel.index(within / 4 * word_stride + within % 4), bytes);
    const Expr word = aligned(kB, words, 4, within / 4 * (word_stride / 4));
    return bytes == 4 ? word : word >> within % 4 * 8 & ((1 << 8 * bytes) - 1);
  };
  return {format, kernel.conversions(), read};
}

}  // namespace widen::gpu
