// Reductions for tests.
#pragma once

#include <vector>

#include "apps/harness/reduce/problem.h"
#include "runtime/tables/reduce_spec.h"
#include "tests/support/support.h"

namespace widen::test {

// Into a fresh output, of the default type unless `out` names another. No axes means all.
inline ReduceProblem reduction(widen_reduce_op op, const Tensor &in, std::vector<int32_t> axes = {},
                               widen_type out = WIDEN_NO_TYPE) {
  Spec spec;
  spec.kind = kReduce;
  spec.op = op;
  spec.in = in.type();
  spec.out = out;
  EXPECT_EQ(complete(spec, nullptr), WIDEN_OK);
  ReduceProblem problem;
  problem.op = op;
  problem.in = in;
  problem.axes = std::move(axes);
  problem.out = Tensor(spec.out, problem.out_shape());
  return problem;
}

inline Tensor line_of(widen_type type, const std::vector<double> &values) {
  return tensor_of(type, {static_cast<int64_t>(values.size())}, values);
}

}  // namespace widen::test
