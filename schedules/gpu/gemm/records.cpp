#include "schedules/gpu/gemm/records.h"

namespace widen::gpu {

using namespace Halide;

Expr records_lie_in_words(Kernel &kernel) {
  Expr steps = kernel.field(kernel.index_type(), tensor_offset(kB)) |
               WIDEN_FIELD(kernel, kernel.index_type(), panel_stride);
  for (int axis = 0; axis < 3; ++axis) steps = steps | kernel.stride(kB, axis);
  return steps % 4 == 0;
}

Record record_at(Kernel &kernel, const Expr &column, const Expr &k, bool in_words) {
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
    Expr value = cast<uint32_t>(0);
    for (int at = 0; at < bytes; ++at) {
      const Expr byte = Kernel::load(tensor, UInt(8), first + at, Internal::const_true());
      value = value | cast<uint32_t>(byte) << 8 * at;
    }
    return value;
  };
  const auto read = [=, &kernel, &format](const Expr &at, int bytes) {
    if (format.loose_bytes() != 0 && Internal::is_const(at, format.scale_at))
      return by_bytes(kLoose, loose, bytes);
    const Expr within = cast<uint32_t>(at - format.words_at());
    if (!in_words)
      return by_bytes(kB, words + kernel.index(within / 4 * word_stride + within % 4), bytes);
    const Expr first = kernel.index(reinterpret<int64_t>(words) / 4);
    const Expr word = Kernel::load(
        kB, UInt(32), first + kernel.index(within / 4 * (word_stride / 4)), Internal::const_true());
    return bytes == 4 ? word : word >> within % 4 * 8 & ((1 << 8 * bytes) - 1);
  };
  return {format, kernel.conversions(), read};
}

Expr weight_at(Kernel &kernel, const Expr &column, const Expr &k) {
  const Record record = record_at(kernel, column, k, false);
  const Expr index = cast<int32_t>(k % info(kernel.spec.b).record_elements);
  const Expr group = index / kGroupLength;
  return decoded_weight(record.format, record.raised_codes(index, 1), record.scale(group),
                        record.factor(index), record.offset(group));
}

}  // namespace widen::gpu
