// A reduction to verify.
#pragma once

#include <vector>

#include "apps/verify/problem.h"

namespace widen::verify {

struct ReduceProblem : Problem {
  widen_reduce_op op = 0;
  widen_type accumulator = WIDEN_NO_TYPE;
  std::vector<int32_t> axes;  // none: all of them
  Tensor in;

  // Valid for as long as this object and `context` are.
  widen_reduce_args args(const widen_context &context) const;
  // Throws std::invalid_argument if the axes are wrong.
  Shape out_shape(bool keepdims = false) const;

  std::string text() const override;
  widen_status run(const Library &library, const widen_context &context,
                   widen_error *error) const override;
  std::vector<double> vulkan_tolerances(const Tensor &expected) const override;
};

ReduceProblem draw_reduce(const Spec &spec, const Sizes &sizes, Random &random);

}  // namespace widen::verify
