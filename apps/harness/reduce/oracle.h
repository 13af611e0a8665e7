#pragma once

#include <memory>

#include "apps/harness/exact/oracle.h"
#include "apps/harness/reduce/problem.h"

namespace widen::exact {

// Throws std::invalid_argument if the reduction has no result.
std::unique_ptr<Oracle> reduce_oracle(const harness::ReduceProblem &problem);

}  // namespace widen::exact
