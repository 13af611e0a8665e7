// A GEMM to verify. The fields are those of widen_gemm_args.
#pragma once

#include "apps/verify/gemm_scalars.h"
#include "apps/verify/problem.h"

namespace widen::verify {

struct GemmProblem : Problem, GemmScalars {
  Tensor a, b, c, bias, a_scale, b_scale, a_zero, b_zero;
  widen_type accumulator = WIDEN_NO_TYPE;
  widen_order order = WIDEN_ORDER_FIXED;
  widen_activation activation = WIDEN_ACTIVATION_NONE;
  bool batch_reduce = false;
  bool packs_b = false;  // each run first packs b for its target

  // With b unpacked. Valid for as long as this object and `context` are.
  widen_gemm_args args(const widen_context &context) const;
  // All but the memory to pack into.
  widen_pack_args pack_args(const widen_context &context) const;

  std::string text() const override;
  widen_status run(const Library &library, const widen_context &context,
                   widen_error *error) const override;
  widen_status run_packed(const Library &library, const widen_context &context,
                          const GuardedMemory &packed, widen_error *error) const;
  widen_status run_reference(widen_error *error) const override;
  std::vector<double> tolerances(const Tensor &expected) const override;
  std::vector<double> vulkan_tolerances(const Tensor &expected) const override;
};

// Asks for the size, and packs into just that much read-only memory.
widen_status pack(const Library &library, widen_pack_args args,
                  std::unique_ptr<GuardedMemory> &packed, widen_error *error);

}  // namespace widen::verify
