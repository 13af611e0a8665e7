// Small products go straight to their pipeline, since the full checks would take longer.
#pragma once

#include "apps/blas/multiply.h"

namespace widen::blas {

// As multiply(), in the contract's float mode. Returns false, with nothing written, unless the
// product is small and plainly sound.
bool multiply_if_small(const void *alpha, const Operand &a, const Operand &b, const void *beta,
                       const Operand &out);

}  // namespace widen::blas
