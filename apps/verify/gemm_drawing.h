// Seeded GEMMs, drawn to meet the edges of tiles and blocks.
#pragma once

#include "apps/verify/gemm_problem.h"

namespace widen::verify {

GemmProblem draw_gemm(const Spec &spec, const Sizes &sizes, Random &random);

}  // namespace widen::verify
