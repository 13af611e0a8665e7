// The table of targets, and which of them this machine can run.
#pragma once

#include <cstdint>

#include "runtime/include/widen_types.h"
#include "runtime/system/system.h"

namespace widen {

struct TargetInfo {
  widen_target target;
  const char *name;
  const char *family;
  const char *needs;
};

// Within a family, later rows are better, and GPUs come last. The public numbers imply no order.
inline constexpr TargetInfo kTargets[] = {
    {WIDEN_TARGET_REFERENCE, "reference", "reference", "nothing"},
    {WIDEN_TARGET_X86_AVX2, "x86-avx2", "x86", "an x86-64 CPU with AVX2, FMA and F16C"},
    {WIDEN_TARGET_X86_AVX512, "x86-avx512", "x86",
     "an x86-64 CPU with AVX-512 F, CD, BW, DQ and VL"},
    {WIDEN_TARGET_X86_AVX512_VNNI, "x86-avx512-vnni", "x86",
     "an x86-64 CPU with the AVX-512 of Ice Lake, VNNI included"},
    {WIDEN_TARGET_X86_AVX512_DOT, "x86-avx512-dot", "x86",
     "an x86-64 CPU with the AVX-512 of Ice Lake, and BF16"},
    {WIDEN_TARGET_ARM_NEON, "arm-neon", "arm", "an AArch64 CPU"},
    {WIDEN_TARGET_ARM_NEON_DOT, "arm-neon-dot", "arm",
     "an AArch64 CPU with the dot product and FP16 extensions"},
    {WIDEN_TARGET_ARM_NEON_I8MM, "arm-neon-i8mm", "arm",
     "an AArch64 CPU with the dot product, FP16 and I8MM extensions"},
    {WIDEN_TARGET_CUDA, "cuda", "cuda", "an NVIDIA GPU"},
    {WIDEN_TARGET_VULKAN, "vulkan", "vulkan", "a Vulkan 1.2 device"},
};

// That of the code being compiled.
#if defined(__aarch64__)
inline constexpr const char *kHostFamily = "arm";
#else
inline constexpr const char *kHostFamily = "x86";
#endif

inline constexpr int kTargetCount = sizeof(kTargets) / sizeof(kTargets[0]);

// The target's place in the table, or kTargetCount.
constexpr int rank_of(widen_target target) {
  int rank = 0;
  while (rank < kTargetCount && kTargets[rank].target != target) ++rank;
  return rank;
}
// False for WIDEN_TARGET_HOST, which stands for one of these.
constexpr bool is_target(widen_target target) {
  return rank_of(target) < kTargetCount;
}
constexpr const TargetInfo &target_info(widen_target target) {
  return kTargets[rank_of(target)];
}

constexpr bool is_gpu(widen_target target) {
  return target == WIDEN_TARGET_CUDA || target == WIDEN_TARGET_VULKAN;
}

// A set of targets.
using TargetSet = uint32_t;
constexpr TargetSet target_bit(widen_target target) {
  return TargetSet{1} << target;
}

using os::ArmReport;
using os::X86Report;
TargetSet x86_targets(const X86Report &report);
TargetSet arm_targets(const ArmReport &report);

// These ask the CPU once, and are safe from any thread. For a GPU, see gpu::can_run.
TargetSet available_targets();
inline bool is_available(widen_target target) {
  return (available_targets() & target_bit(target)) != 0;
}
widen_target best_available_target();
int64_t level2_cache_bytes();

}  // namespace widen
