// A reduction. The fields are those of widen_reduce_args.
#pragma once

#include <vector>

#include "apps/harness/problem.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::harness {

struct ReduceProblem : Problem {
  widen_reduce_op op = 0;
  widen_type accumulator = WIDEN_NO_TYPE;
  std::vector<int32_t> axes;  // none: all of them
  Tensor in;

  // Valid for as long as this object and `context` are.
  widen_reduce_args args(const widen_context &context, GpuMemory *gpu = nullptr) const;
  // These two throw std::invalid_argument if the axes are wrong.
  AxisSet reduced_axes() const;
  Shape out_shape(bool keepdims = false) const;

  std::string text() const override;
  widen_status prepare(const Library &library, const widen_context &context, GpuMemory *gpu,
                       Call &call, widen_error *error) const override;
  std::vector<double> tolerances(const Tensor &expected, widen_target target) const override;
};

// On ordinary values.
ReduceProblem ordinary_reduce(const Spec &spec, const Shape &shape,
                              const std::vector<int32_t> &axes, bool keepdims);

}  // namespace widen::harness
