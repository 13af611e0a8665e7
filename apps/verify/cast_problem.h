// A cast to verify.
#pragma once

#include "apps/verify/problem.h"

namespace widen::verify {

struct CastProblem : Problem {
  Tensor in;

  // Valid for as long as this object and `context` are.
  widen_cast_args args(const widen_context &context) const;

  std::string text() const override;
  widen_status run(const Library &library, const widen_context &context,
                   widen_error *error) const override;
};

CastProblem draw_cast(const Spec &spec, const Sizes &sizes, Random &random);

}  // namespace widen::verify
