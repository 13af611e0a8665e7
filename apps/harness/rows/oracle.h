#pragma once

#include <memory>

#include "apps/harness/exact/oracle.h"
#include "apps/harness/rows/problem.h"

namespace widen::exact {

// The problem must be one that the reference takes.
std::unique_ptr<Oracle> row_oracle(const harness::RowProblem &problem);

}  // namespace widen::exact
