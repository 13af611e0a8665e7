// The CPU schedules of a GEMM. Each hands the algorithm its operands, and defines out(n, m).
#pragma once

#include "generators/algorithms/gemm/inputs.h"
#include "schedules/cpu/machine.h"

namespace widen {

// The tile's geometry, and the variants that some call of the kernel could need.
TargetCode plan_gemm(const Spec &spec, const Machine &machine);

// Any variant that is_tiled, but kGemmStreamed. `threaded` cuts the output into macro-tiles, one
// for each task, where the runtime otherwise does.
void schedule_tiled_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool threaded, Halide::Func out);

void schedule_streamed_gemm(const GemmInputs &inputs, const Machine &machine, Halide::Func out);

// With quantize-a. A `whole` pipeline rounds A too, and is threaded.
Geometry block_geometry(const Spec &spec, const Machine &machine);
void schedule_block_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool whole, Halide::Func out);
// Defines rounded(word, m, group).
void schedule_rounding(const GemmInputs &inputs, const Machine &machine, bool threaded,
                       Halide::Func rounded);

void schedule_dot_form(const GemmInputs &inputs, const Machine &machine, Halide::Func out);

// Two bf16 are transposed as one word, which halves the shuffles.
constexpr bool transposes_pairs(const Spec &spec) {
  return spec.b == WIDEN_BF16 && spec.acc == WIDEN_F32;
}
void schedule_few_rows_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                            Halide::Func out);

// Defines sums(n, m, block). For the totals, the panels are those sums.
void schedule_long_sum(const GemmInputs &inputs, const Machine &machine, Halide::Func out);
void schedule_totals(const GemmInputs &inputs, const Machine &machine, Halide::Func out);

// Doubling drops the sign of a bf16, and less one, a zero wraps to the greatest key.
inline Halide::Expr exponent_key(const Halide::Expr &bits) {
  return bits + bits - 1;
}
inline Halide::Expr exponent_of_key(const Halide::Expr &key) {
  return Halide::min((Halide::cast<int32_t>(key) + 1) >> 8, kNoExponent);
}

// Makes a tiled pipeline report the least exponent of each bf16 operand that it packs.
void watch_exponents(Halide::Pipeline pipeline, GemmVariant variant, int lanes);

// out() is the least exponent of the bf16 matrix `in`.
void schedule_scan(const Halide::Parameter &in, const Machine &machine, Halide::Func out);

}  // namespace widen
