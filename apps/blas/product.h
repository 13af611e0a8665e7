// A BLAS call in column-major form, which is what both the Fortran and the CBLAS routines come to.
#pragma once

#include "runtime/include/widen_types.h"

namespace widen::blas {

enum class Transpose { kInvalid, kNo, kYes };
enum class Triangle { kInvalid, kUpper, kLower };

// Column-major, `leading` elements from one column to the next.
struct Matrix {
  const void *data;
  int32_t leading;
  Transpose transpose;
};

// Of C's type. Merely widening one would heed the caller's float mode.
struct Scalar {
  const void *data;
};

struct Vector {
  const void *data;
  int32_t increment;
};

// C = alpha op(A) op(B) + beta C. C is f64 if the operands are, and else f32.
struct Gemm {
  widen_type type;
  int32_t m, n, k;
  Scalar alpha;
  Matrix a, b;
  Scalar beta;
  Matrix c;

  // The position of the first wrong argument in the Fortran routine, or 0.
  int32_t wrong_argument() const;
  void run() const;
};

// y = alpha op(A) x + beta y, where A itself is m by n.
struct Gemv {
  widen_type type;
  int32_t m, n;
  Scalar alpha;
  Matrix a;
  Vector x;
  Scalar beta;
  Vector y;

  int32_t wrong_argument() const;
  void run() const;
};

// One triangle of C = alpha op(A) op(A)' + beta C, where op(A) is n by k.
struct Syrk {
  widen_type type;
  Triangle triangle;
  int32_t n, k;
  Scalar alpha;
  Matrix a;
  Scalar beta;
  Matrix c;

  int32_t wrong_argument() const;
  void run() const;
};

// No argument is wrong: an increment may be 0, and a length below 1 gives 0.
template <typename Real>
Real dot(int32_t n, const Vector &x, const Vector &y);

// For vectors that start at their first terms. A longer sum gains by threads and prefetches.
inline constexpr int32_t kLongestShortDot = 1 << 17;
template <typename Real>
Real short_dot(int32_t n, const Vector &x, const Vector &y);

}  // namespace widen::blas
