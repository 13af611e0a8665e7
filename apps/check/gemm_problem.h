#pragma once

#include <memory>

#include "apps/check/problem.h"

namespace widen::check {

// Refers to the call's inputs, and never touches the elements of args.out. Throws
// std::invalid_argument for a call that widen_gemm would refuse.
std::unique_ptr<Problem> gemm_problem(const widen_gemm_args &args);

}  // namespace widen::check
