// A cast. The fields are those of widen_cast_args.
#pragma once

#include "apps/harness/problem.h"

namespace widen::harness {

struct CastProblem : Problem {
  Tensor in;

  // Valid for as long as this object and `context` are.
  widen_cast_args args(const widen_context &context) const;

  std::string text() const override;
  widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error *error) const override;
};

}  // namespace widen::harness
