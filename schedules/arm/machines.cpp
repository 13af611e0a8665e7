#include "schedules/cpu/machine.h"

namespace widen {

std::vector<Machine> arm_machines() {
  Machine neon{};
  neon.target = WIDEN_TARGET_ARM_NEON;
  neon.halide_target = "arm-64";
  neon.vector_bytes = 16;
  neon.registers = 32;
  neon.byte_dot = ByteDot::kSingleI16;
  neon.has_lane_operands = true;
  neon.has_i64 = true;

  // ARMv8.0 converts f16 too, but Halide does so only where it may also compute in f16.
  Machine dot = neon;
  dot.target = WIDEN_TARGET_ARM_NEON_DOT;
  dot.halide_target = "arm-64-arm_dot_prod-arm_fp16";
  dot.byte_dot = ByteDot::kSignedBySigned;
  dot.has_f16 = true;

  return {neon, dot};
}

}  // namespace widen
