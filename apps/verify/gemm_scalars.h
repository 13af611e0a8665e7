// The optional scalars of a GEMM call, for those who hold its arguments.
#pragma once

#include <optional>

#include "runtime/include/widen_types.h"

namespace widen::verify {

struct GemmScalars {
  std::optional<double> alpha, beta, scale, clamp_min, clamp_max;
  std::optional<int64_t> out_zero;

  // Arguments that point to these scalars, and have nothing else but their size and context.
  widen_gemm_args scalar_args(const widen_context &context) const {
    const auto pointer_to = [](const auto &value) { return value ? &*value : nullptr; };
    widen_gemm_args args{};
    args.struct_size = sizeof(args);
    args.context = &context;
    args.alpha = pointer_to(alpha);
    args.beta = pointer_to(beta);
    args.scale = pointer_to(scale);
    args.clamp_min = pointer_to(clamp_min);
    args.clamp_max = pointer_to(clamp_max);
    args.out_zero = pointer_to(out_zero);
    return args;
  }
};

}  // namespace widen::verify
