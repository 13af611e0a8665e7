// The instructions that a CPU schedule needs, and Halide's expressions cannot be trusted to reach.
// schedules/x86 and schedules/arm have a row for each instruction set.
#pragma once

#include <string>
#include <vector>

#include "Halide.h"
#include "schedules/cpu/machine.h"

namespace widen {

// Each takes lowered vectors, and may give its result's bits in lanes of any type.
struct InstructionSet {
  using Expr = Halide::Expr;
  Expr (*multiply_add)(const Expr &a, const Expr &b, const Expr &sums);  // of floats, fused
  // Those of generators/formats/byte_dot.h. The second is needed only for sums of 16 bits, and the
  // last two only if those saturate.
  Expr (*byte_dot)(const Expr &sums, const Expr &codes, const Expr &bytes);
  Expr (*wide_total)(const Expr &sums, const Expr &factor);
  Expr (*signed_dot)(const Expr &sums, const Expr &x, const Expr &y);
  Expr (*crossed_dot)(const Expr &sums, const Expr &a, const Expr &b, const Expr &c, const Expr &d);
  // Each byte of `indices` picks one of the 16 that `table` repeats.
  Expr (*look_up)(const Expr &table, const Expr &indices);
  // Of two bf16 in each word: two fused multiply-adds, the second elements first.
  Expr (*bf16_dot)(const Expr &sums, const Expr &a, const Expr &b) = nullptr;
  Expr (*matrix_dot)(const Expr &sums, const Expr &x, const Expr &y) = nullptr;
};

// Calls an LLVM intrinsic whose result has `vector_bytes`, as often as `result` needs.
Halide::Expr llvm_intrinsic(const std::string &name, int vector_bytes, Halide::Type result,
                            const std::vector<Halide::Expr> &arguments);
// LLVM has this one for every width and target.
Halide::Expr llvm_fma(const Halide::Expr &a, const Halide::Expr &b, const Halide::Expr &sums);

// `sums` + `terms`, added in just this order. LLVM would otherwise regroup an unrolled sum, and
// multiply so far ahead of the additions that the products spill.
Halide::Expr add_in_order(const Halide::Expr &sums, const Halide::Expr &terms);

// Puts the machine's instructions in place of the algorithms' arithmetic. Add this pass last.
void select_instructions(Halide::Pipeline &pipeline, const Machine &machine);

}  // namespace widen
