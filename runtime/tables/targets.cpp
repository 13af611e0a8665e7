#include "runtime/tables/targets.h"

#include <atomic>
#include <initializer_list>

namespace widen {
namespace {

bool has(uint64_t word, std::initializer_list<int> bits) {
  for (const int bit : bits) {
    if ((word >> bit & 1) == 0) return false;
  }
  return true;
}

TargetSet detect() {
#if defined(__x86_64__)
  return x86_targets(os::x86_report());
#else
  return arm_targets(os::arm_report());
#endif
}

std::atomic<TargetSet> known_targets{0};
std::atomic<int64_t> known_level2_bytes{0};

}  // namespace

// Each instruction set asks for all that LLVM may use when it compiles for its CPU model.
TargetSet x86_targets(const X86Report &report) {
  // FMA, MOVBE, POPCNT, OSXSAVE, AVX, F16C; BMI1, AVX2, BMI2; LZCNT; the XMM and YMM state.
  const bool avx2 = has(report.leaf1_ecx, {12, 22, 23, 27, 28, 29}) &&
                    has(report.leaf7_ebx, {3, 5, 8}) && has(report.extended1_ecx, {5}) &&
                    has(report.xcr0, {1, 2});
  // F, DQ, CD, BW, VL; the mask and ZMM state.
  const bool avx512 =
      avx2 && has(report.leaf7_ebx, {16, 17, 28, 30, 31}) && has(report.xcr0, {5, 6, 7});
  // IFMA; VBMI, VBMI2, GFNI, VNNI, BITALG, VPOPCNTDQ.
  const bool vnni =
      avx512 && has(report.leaf7_ebx, {21}) && has(report.leaf7_ecx, {1, 6, 8, 11, 12, 14});
  const bool bf16 = vnni && has(report.leaf7_1_eax, {5});
  return (avx2 ? target_bit(WIDEN_TARGET_X86_AVX2) : 0) |
         (avx512 ? target_bit(WIDEN_TARGET_X86_AVX512) : 0) |
         (vnni ? target_bit(WIDEN_TARGET_X86_AVX512_VNNI) : 0) |
         (bf16 ? target_bit(WIDEN_TARGET_X86_AVX512_DOT) : 0);
}

TargetSet arm_targets(const ArmReport &report) {
  const bool dot = report.fp16 && report.dot;
  return target_bit(WIDEN_TARGET_ARM_NEON) | (dot ? target_bit(WIDEN_TARGET_ARM_NEON_DOT) : 0) |
         (dot && report.i8mm ? target_bit(WIDEN_TARGET_ARM_NEON_I8MM) : 0);
}

TargetSet available_targets() {
  TargetSet set = known_targets.load(std::memory_order_relaxed);
  if (set == 0) {
    set = detect() | target_bit(WIDEN_TARGET_REFERENCE);
    known_targets.store(set, std::memory_order_relaxed);
  }
  return set;
}

widen_target best_available_target() {
  widen_target best = WIDEN_TARGET_REFERENCE;
  for (const TargetInfo &row : kTargets) {
    if (is_available(row.target)) best = row.target;
  }
  return best;
}

int64_t level2_cache_bytes() {
  constexpr int64_t kWhenUnknown = int64_t{512} * 1024;
  int64_t bytes = known_level2_bytes.load(std::memory_order_relaxed);
  if (bytes == 0) {
    bytes = os::level2_cache_bytes();
    if (bytes <= 0) bytes = kWhenUnknown;
    known_level2_bytes.store(bytes, std::memory_order_relaxed);
  }
  return bytes;
}

}  // namespace widen
