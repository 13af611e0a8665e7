// Other calls with the same result, which the pipelines run faster.
#pragma once

#include "runtime/core/gemm_call.h"
#include "runtime/core/selection.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {

// Joins batches that share their B into one taller matrix, where the strides allow. A product of
// few columns becomes its transpose, if a thin variant can take that. Returns the variant to run.
GemmVariant reshape_and_choose(GemmCall &call, const Selection &selection);

}  // namespace widen
