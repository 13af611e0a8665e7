// A softmax or a norm. The fields are those of widen_norm_args.
#pragma once

#include <optional>

#include "apps/harness/problem.h"

namespace widen::harness {

struct RowProblem : Problem {
  widen_norm_op op = 0;  // 0 for a softmax
  Tensor in, weight, bias;
  std::optional<double> eps;

  std::string text() const override;
  widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error *error) const override;
  std::vector<double> tolerances(const Tensor &expected, widen_target target) const override;
};

}  // namespace widen::harness
