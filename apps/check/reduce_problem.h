#pragma once

#include <memory>

#include "apps/check/problem.h"
#include "apps/files/array.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::check {

// `spec` is completed. Throws std::invalid_argument if the reduction has no result.
std::unique_ptr<Problem> reduce_problem(const Spec &spec, const files::Array &in, AxisSet axes);

}  // namespace widen::check
