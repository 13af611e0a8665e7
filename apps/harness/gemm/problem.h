// A GEMM. The fields are those of widen_gemm_args.
#pragma once

#include <optional>

#include "apps/harness/operation.h"

namespace widen::harness {

struct GemmProblem : Problem {
  Tensor a, b, c, gate, bias, a_scale, b_scale, a_zero, b_zero;
  std::optional<double> alpha, beta, scale, clamp_min, clamp_max;
  std::optional<int64_t> out_zero;
  widen_type accumulator = WIDEN_NO_TYPE;
  widen_order order = WIDEN_ORDER_FIXED;
  widen_activation activation = WIDEN_ACTIVATION_NONE;
  bool batch_reduce = false;
  bool quantize_a = false;
  bool packs_b = false;  // prepare() packs b for its target

  // With b unpacked. Valid for as long as this object and `context` are.
  widen_gemm_args args(const widen_context &context, GpuMemory *gpu = nullptr) const;
  // All but the memory to pack into.
  widen_pack_args pack_args(const widen_context &context) const;

  std::string text() const override;
  widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error *error) const override;
  widen_status run_packed(const Library &library, const widen_context &context,
                          const GuardedMemory &packed, widen_error *error) const;
  widen_status run_reference(widen_error *error) const override;
  std::vector<double> tolerances(const Tensor &expected, widen_target target) const override;
  std::function<bool()> cublas(GpuMemory &gpu) const override;
};

// Seeded, and drawn to meet the edges of tiles and blocks.
GemmProblem draw_gemm(const Spec &spec, const Sizes &sizes, Random &random);

// On ordinary values. Takes every step of `spec`, with its m, n, k and layouts. One product has no
// batch axis.
GemmProblem ordinary_gemm(const Spec &spec, int64_t batches);

// The most terms that an integer accumulator takes, whatever the zero points.
int64_t longest_sum(const Spec &spec);

// Asks for the size, and packs into just that much read-only memory.
widen_status pack(const Library &library, widen_pack_args args,
                  std::unique_ptr<GuardedMemory> &packed, widen_error *error);

}  // namespace widen::harness
