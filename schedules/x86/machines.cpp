#include "schedules/cpu/machine.h"

namespace widen {

std::vector<Machine> x86_machines() {
  Machine avx2{};
  avx2.target = WIDEN_TARGET_X86_AVX2;
  avx2.halide_target = "x86-64-sse41-avx-avx2-fma-f16c";
  avx2.vector_bytes = 32;
  avx2.registers = 16;
  avx2.byte_dot = ByteDot::kPairsOfI16;
  avx2.has_f16 = true;
  avx2.fetches_next_block = true;

  Machine avx512 = avx2;
  avx512.target = WIDEN_TARGET_X86_AVX512;
  avx512.halide_target = "x86-64-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake";
  avx512.vector_bytes = 64;
  avx512.registers = 32;
  avx512.has_masks = true;
  avx512.has_i64 = true;

  // Zen 3 is fastest with several prefetched streams, and Zen 4 with one plain one.
  avx2.streamed_panels = 4;
  avx512.streamed_panels = 1;
  // On Zen 3, eight rows 2 KiB ahead are slower than none. A cache line takes so many instructions
  // there that the core reads too little ahead, and a line is slower with half or twice this.
  avx2.row_prefetch_bytes = 256;
  avx2.line_prefetch_bytes = 1024;

  // Halide offers VNNI and BF16 only as parts of Zen 4, whose SSE4a no Intel CPU has.
  Machine vnni = avx512;
  vnni.target = WIDEN_TARGET_X86_AVX512_VNNI;
  vnni.halide_target = "x86-64-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake-avx512_zen4";
  vnni.byte_dot = ByteDot::kUnsignedBySigned;
  vnni.fallback = avx512.target;
  vnni.forbidden = "extrq|insertq|movnts[sd]|v[a-z0-9]*bf16[a-z]*";

  Machine dot = vnni;
  dot.target = WIDEN_TARGET_X86_AVX512_DOT;
  dot.has_bf16_dot = true;
  dot.forbidden = "extrq|insertq|movnts[sd]";

  return {avx2, avx512, vnni, dot};
}

}  // namespace widen
