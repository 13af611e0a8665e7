#pragma once

#include <memory>

#include "apps/harness/attention/problem.h"
#include "apps/harness/exact/oracle.h"

namespace widen::exact {

// Throws std::invalid_argument if the attention has no result.
std::unique_ptr<Oracle> attention_oracle(const harness::AttentionProblem &problem);

}  // namespace widen::exact
