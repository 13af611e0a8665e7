#include "schedules/gpu/gemm/records.h"

namespace widen::gpu {

using namespace Halide;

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
