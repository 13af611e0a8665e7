// AArch64: the instructions of each instruction set, and then its numbers.
#include "schedules/cpu/instructions.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// LLVM has no intrinsic for it, and joins this multiply and add.
Expr smlal(const Expr &sums, const Expr &codes, const Expr &bytes) {
  const Expr each = as_lanes_of(Int(16), sums);
  return each + llvm_intrinsic("llvm.aarch64.neon.smull.v8i16", 16, each.type(),
                               {as_lanes_of(Int(8), codes), as_lanes_of(Int(8), bytes)});
}

// And then addp and mul.
Expr saddlp(const Expr &sums, const Expr &factor) {
  const int words = factor.type().lanes();
  const Expr each = cast(Int(32, 4 * words), as_lanes_of(Int(16), sums));
  return VectorReduce::make(VectorReduce::Add, each, words) * factor;
}

Expr sdot(const Expr &sums, const Expr &codes, const Expr &bytes) {
  return llvm_intrinsic("llvm.aarch64.neon.sdot.v4i32.v16i8", 16, sums.type(),
                        {sums, as_lanes_of(Int(8), codes), as_lanes_of(Int(8), bytes)});
}

Expr smmla(const Expr &sums, const Expr &x, const Expr &y) {
  return llvm_intrinsic("llvm.aarch64.neon.smmla.v4i32.v16i8", 16, sums.type(),
                        {sums, as_lanes_of(Int(8), x), as_lanes_of(Int(8), y)});
}

Expr tbl(const Expr &table, const Expr &indices) {
  const Expr bytes = as_lanes_of(Int(8), indices);
  return llvm_intrinsic("llvm.aarch64.neon.tbl1.v16i8", 16, bytes.type(),
                        {as_lanes_of(Int(8), table), bytes});
}

// llvm_fma is fmla. For dense products of i16, Halide finds smlal itself.
// clang-format off
constexpr InstructionSet
  //         multiply_add byte_dot wide_total signed_dot crossed_dot look_up bf16_dot matrix_dot
  kNeon    = {llvm_fma,   smlal,   saddlp,    nullptr,   nullptr,    tbl},
  kNeonDot = {llvm_fma,   sdot,    nullptr,   nullptr,   nullptr,    tbl},
  kI8mm    = {llvm_fma,   sdot,    nullptr,   nullptr,   nullptr,    tbl,    nullptr, smmla};
// clang-format on

}  // namespace

std::vector<Machine> arm_machines() {
  Machine neon{};
  neon.target = WIDEN_TARGET_ARM_NEON;
  neon.halide_target = "arm-64";
  neon.vector_bytes = 16;
  neon.registers = 32;
  neon.instructions = &kNeon;
  neon.byte_dot = {.unsigned_codes = false, .products = 1};
  neon.has_lane_operands = true;
  neon.has_i64 = true;

  // ARMv8.0 converts f16 too, but Halide does so only where it may also compute in f16.
  Machine dot = neon;
  dot.target = WIDEN_TARGET_ARM_NEON_DOT;
  dot.halide_target = "arm-64-arm_dot_prod-arm_fp16";
  dot.instructions = &kNeonDot;
  dot.byte_dot.products = 4;
  dot.has_f16 = true;

  // Halide offers I8MM only as a part of ARMv8.6. A test checks that LLVM takes no other part.
  Machine i8mm = dot;
  i8mm.target = WIDEN_TARGET_ARM_NEON_I8MM;
  i8mm.halide_target = "arm-64-armv86a-arm_dot_prod-arm_fp16";
  i8mm.instructions = &kI8mm;
  i8mm.byte_dot.has_matrices = true;

  return {neon, dot, i8mm};
}

}  // namespace widen
