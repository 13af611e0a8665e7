// A product with no status: it does what it can with what widen_gemm would refuse.
#pragma once

#include "runtime/include/widen_types.h"

namespace widen::blas {

template <typename Real>
inline constexpr widen_type kTypeOf = sizeof(Real) == sizeof(double) ? WIDEN_F64 : WIDEN_F32;

struct Operand {
  const void *data;
  widen_type type;
  int64_t shape[2];
  int64_t strides[2];
};

// out = alpha a b + beta out, where the scalars have out's type. Nothing need be aligned, and out
// may overlap the others. If that cannot be done, this says why and fills out with NaN.
void multiply(const void *alpha, const Operand &a, const Operand &b, const void *beta,
              const Operand &out);

// As multiply(), in the contract's float mode. Returns false, with nothing written, unless the
// product is small and plainly sound.
bool multiply_if_small(const void *alpha, const Operand &a, const Operand &b, const void *beta,
                       const Operand &out);

}  // namespace widen::blas
