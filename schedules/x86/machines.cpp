// x86: the instructions of each instruction set, and then its numbers.
#include "schedules/cpu/instructions.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// It saturates, which the algorithm keeps clear of.
template <int kBytes>
Expr vpmaddubsw(const Expr &codes, const Expr &bytes) {
  const char *name = kBytes == 32 ? "llvm.x86.avx2.pmadd.ub.sw" : "llvm.x86.avx512.pmaddubs.w.512";
  return llvm_intrinsic(name, kBytes, as_lanes_of(Int(16), codes).type(),
                        {as_lanes_of(Int(8), codes), as_lanes_of(Int(8), bytes)});
}

template <int kBytes>
Expr vpmaddwd(const Expr &x, const Expr &y) {
  const char *name = kBytes == 32 ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.avx512.pmaddw.d.512";
  return llvm_intrinsic(name, kBytes, as_lanes_of(Int(32), x).type(),
                        {as_lanes_of(Int(16), x), as_lanes_of(Int(16), y)});
}

template <int kBytes>
Expr pair_dot(const Expr &sums, const Expr &codes, const Expr &bytes) {
  return add_in_order(sums, vpmaddubsw<kBytes>(codes, bytes));
}

template <int kBytes>
Expr pair_total(const Expr &sums, const Expr &factor) {
  const Expr low = as_lanes_of(UInt(32), factor) & 0xFFFF;
  return vpmaddwd<kBytes>(sums, low | low << 16);
}

// AVX-512 has a masked subtraction in place of vpsignb.
template <int kBytes>
Expr signed_dot(const Expr &sums, const Expr &x, const Expr &y) {
  const Expr signs = as_lanes_of(Int(8), x);
  const Expr bytes = as_lanes_of(Int(8), y);
  const Expr flipped =
      kBytes == 32 ? llvm_intrinsic("llvm.x86.avx2.psign.b", 32, bytes.type(), {bytes, signs})
                   : select(signs < 0, -bytes, bytes);
  return add_in_order(
      sums, pair_total<kBytes>(vpmaddubsw<kBytes>(abs(signs), flipped), make_one(sums.type())));
}

template <int kBytes>
Expr crossed_dot(const Expr &sums, const Expr &a, const Expr &b, const Expr &c, const Expr &d) {
  const auto plus = [](const Expr &x, const Expr &y) {
    return as_lanes_of(Int(16), x) + as_lanes_of(Int(16), y);
  };
  return add_in_order(sums, vpmaddwd<kBytes>(plus(a, d), plus(b, c)));
}

template <int kBytes>
Expr vpshufb(const Expr &table, const Expr &indices) {
  const Expr bytes = as_lanes_of(Int(8), indices);
  const char *name = kBytes == 32 ? "llvm.x86.avx2.pshuf.b" : "llvm.x86.avx512.pshuf.b.512";
  return llvm_intrinsic(name, kBytes, bytes.type(), {as_lanes_of(Int(8), table), bytes});
}

Expr vpdpbusd(const Expr &sums, const Expr &codes, const Expr &bytes) {
  return llvm_intrinsic("llvm.x86.avx512.vpdpbusd.512", 64, sums.type(),
                        {sums, as_lanes_of(Int(32), codes), as_lanes_of(Int(32), bytes)});
}

// Halide's bf16 is LLVM's i16, so this goes through a function of its runtime that converts them.
Expr vdpbf16ps(const Expr &sums, const Expr &a, const Expr &b) {
  return llvm_intrinsic("dpbf16psx16", 64, sums.type(), {sums, a, b});
}

Expr modelled_byte_dot(const Expr &sums, const Expr &codes, const Expr &bytes) {
  if (sums.type().is_uint()) return pair_dot<32>(sums, codes, bytes);
  const int words = sums.type().lanes();
  const Expr products = widening_mul(as_lanes_of(UInt(8), codes), as_lanes_of(Int(8), bytes));
  return sums + VectorReduce::make(VectorReduce::Add, cast(Int(32, 4 * words), products), words);
}

// It keeps subnormals, which the instruction flushes.
Expr modelled_bf16_dot(const Expr &sums, const Expr &a, const Expr &b) {
  const auto first = [](const Expr &pairs) {
    return as_lanes_of(Float(32), as_lanes_of(UInt(32), pairs) << 16);
  };
  const auto second = [](const Expr &pairs) {
    return as_lanes_of(Float(32), as_lanes_of(UInt(32), pairs) >> 16 << 16);
  };
  return llvm_fma(first(a), first(b), llvm_fma(second(a), second(b), sums));
}

// llvm_fma is vfmadd. For dense products of i16, Halide finds vpmaddwd itself.
// clang-format off
constexpr InstructionSet
  //          multiply_add byte_dot           wide_total      signed_dot      crossed_dot      look_up      bf16_dot
  kAvx2     = {llvm_fma,   pair_dot<32>,      pair_total<32>, signed_dot<32>, crossed_dot<32>, vpshufb<32>},
  kAvx512   = {llvm_fma,   pair_dot<64>,      pair_total<64>, signed_dot<64>, crossed_dot<64>, vpshufb<64>},
  kVnni     = {llvm_fma,   vpdpbusd,          nullptr,        nullptr,        nullptr,         vpshufb<64>},
  kVnniBf16 = {llvm_fma,   vpdpbusd,          nullptr,        nullptr,        nullptr,         vpshufb<64>, vdpbf16ps},
  // The AVX-512 schedules on a lesser CPU, which is how most machines test them.
  kModelled = {llvm_fma,   modelled_byte_dot, pair_total<32>, signed_dot<32>, crossed_dot<32>, vpshufb<32>, modelled_bf16_dot};
// clang-format on

}  // namespace

std::vector<Machine> x86_machines() {
  Machine avx2{};
  avx2.target = WIDEN_TARGET_X86_AVX2;
  avx2.halide_target = "x86-64-sse41-avx-avx2-fma-f16c";
  avx2.vector_bytes = 32;
  avx2.registers = 16;
  avx2.instructions = &kAvx2;
  avx2.models = &kModelled;
  avx2.byte_dot = {.unsigned_codes = true, .products = 2};
  avx2.has_f16 = true;
  avx2.fetches_next_block = true;

  Machine avx512 = avx2;
  avx512.target = WIDEN_TARGET_X86_AVX512;
  avx512.halide_target = "x86-64-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake";
  avx512.vector_bytes = 64;
  avx512.registers = 32;
  avx512.instructions = &kAvx512;
  avx512.has_masks = true;
  avx512.has_i64 = true;

  // Zen 3 is fastest with several prefetched streams, and Zen 4 with one plain one.
  avx2.streamed_panels = 4;
  avx512.streamed_panels = 1;
  // On Zen 5, a row of a block format is up to a quarter faster with these.
  avx512.block_prefetch_bytes = 6144;
  avx512.stream_cache = Cache::kL1;
  // Tuning on Zen 3 finds 4% in that for prompts, and as much lost at three or four rows.
  avx2.widens_nibble_tiles = true;
  // On Zen 3, eight rows 2 KiB ahead are slower than none. A cache line takes so many instructions
  // there that the core reads too little ahead, and a line is slower with half or twice this.
  avx2.row_prefetch_bytes = 256;
  avx2.line_prefetch_bytes = 1024;

  // Halide offers VNNI and BF16 only as parts of Zen 4, whose SSE4a no Intel CPU has.
  Machine vnni = avx512;
  vnni.target = WIDEN_TARGET_X86_AVX512_VNNI;
  vnni.halide_target = "x86-64-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake-avx512_zen4";
  vnni.instructions = &kVnni;
  vnni.byte_dot.products = 4;
  vnni.fallback = avx512.target;
  vnni.forbidden = "extrq|insertq|movnts[sd]|v[a-z0-9]*bf16[a-z]*";

  Machine dot = vnni;
  dot.target = WIDEN_TARGET_X86_AVX512_DOT;
  dot.instructions = &kVnniBf16;
  dot.has_bf16_dot = true;
  dot.forbidden = "extrq|insertq|movnts[sd]";

  return {avx2, avx512, vnni, dot};
}

}  // namespace widen
