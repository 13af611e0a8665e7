// An attention. The fields are those of widen_attention_args.
#pragma once

#include <optional>

#include "apps/harness/problem.h"

namespace widen::harness {

struct AttentionProblem : Problem {
  Tensor q, k, v, mask, key_lengths, sinks;
  std::optional<double> scale, softcap;
  bool causal = false;

  // Valid for as long as this object and `context` are.
  widen_attention_args args(const widen_context &context, GpuMemory *gpu = nullptr) const;

  std::string text() const override;
  widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error *error) const override;
  std::vector<double> tolerances(const Tensor &expected, widen_target target) const override;
};

}  // namespace widen::harness
