#pragma once

#include <memory>

#include "apps/harness/exact/oracle.h"
#include "apps/harness/gemm/problem.h"

namespace widen::exact {

// Refers to the problem's inputs, and never touches the elements of its out. Throws
// std::invalid_argument for a call that widen_gemm would refuse.
std::unique_ptr<Oracle> gemm_oracle(const harness::GemmProblem &problem);

}  // namespace widen::exact
