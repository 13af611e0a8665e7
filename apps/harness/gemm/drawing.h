// Seeded GEMMs, drawn to meet the edges of tiles and blocks.
#pragma once

#include "apps/harness/gemm/problem.h"
#include "apps/harness/operation.h"

namespace widen::harness {

GemmProblem draw_gemm(const Spec &spec, const Sizes &sizes, Random &random);

}  // namespace widen::harness
