// Widen is fastest on a row-major output, so every product is taken transposed: C' = B' A'.
#include "apps/blas/product.h"

#include <algorithm>

#include "apps/blas/multiply.h"
#include "runtime/tables/types.h"

namespace widen::blas {
namespace {

// The transpose of op(matrix), which is `rows` by `columns`.
Operand transposed(const Matrix &matrix, widen_type type, int64_t rows, int64_t columns) {
  Operand operand{matrix.data, type, {columns, rows}, {matrix.leading, 1}};
  if (matrix.transpose == Transpose::kYes) std::swap(operand.strides[0], operand.strides[1]);
  return operand;
}

// With a negative increment, a vector starts at the far end of its memory.
Operand row(const Vector &vector, widen_type type, int64_t length) {
  const int64_t first = std::max<int64_t>((1 - length) * vector.increment, 0);
  return {static_cast<const char *>(vector.data) + storage_bytes(type, first),
          type,
          {1, length},
          {0, vector.increment}};
}

bool is_too_short(const Matrix &matrix, int32_t rows, int32_t columns) {
  return matrix.leading < std::max(matrix.transpose == Transpose::kYes ? columns : rows, 1);
}

}  // namespace

int32_t Gemm::wrong_argument() const {
  if (a.transpose == Transpose::kInvalid) return 1;
  if (b.transpose == Transpose::kInvalid) return 2;
  if (m < 0) return 3;
  if (n < 0) return 4;
  if (k < 0) return 5;
  if (is_too_short(a, m, k)) return 8;
  if (is_too_short(b, k, n)) return 10;
  return is_too_short(c, m, n) ? 13 : 0;
}

void Gemm::run() const {
  if (m == 0 || n == 0) return;
  multiply(alpha.data, transposed(b, type, k, n), transposed(a, type, m, k), beta.data,
           transposed(c, type == WIDEN_F64 ? WIDEN_F64 : WIDEN_F32, m, n));
}

int32_t Gemv::wrong_argument() const {
  if (a.transpose == Transpose::kInvalid) return 1;
  if (m < 0) return 2;
  if (n < 0) return 3;
  if (a.leading < std::max(m, 1)) return 6;
  if (x.increment == 0) return 8;
  return y.increment == 0 ? 11 : 0;
}

void Gemv::run() const {
  // Unlike a GEMM's, an empty sum here leaves y unscaled.
  if (m == 0 || n == 0) return;
  const int32_t rows = a.transpose == Transpose::kYes ? n : m;
  const int32_t columns = a.transpose == Transpose::kYes ? m : n;
  multiply(alpha.data, row(x, type, columns), transposed(a, type, rows, columns), beta.data,
           row(y, type, rows));
}

int32_t Syrk::wrong_argument() const {
  if (triangle == Triangle::kInvalid) return 1;
  if (a.transpose == Transpose::kInvalid) return 2;
  if (n < 0) return 3;
  if (k < 0) return 4;
  if (is_too_short(a, n, k)) return 7;
  return is_too_short(c, n, n) ? 10 : 0;
}

template <typename Real>
Real dot(int32_t n, const Vector &x, const Vector &y) {
  constexpr widen_type kType = kTypeOf<Real>;
  const Real one = 1;
  const Real zero = 0;
  Real sum = 0;
  if (n <= 0) return sum;
  const Vector first{row(x, kType, n).data, x.increment};
  const Vector second{row(y, kType, n).data, y.increment};
  if (n <= kLongestShortDot && x.data != nullptr && y.data != nullptr)
    return short_dot<Real>(n, first, second);
  multiply(&one, row(x, kType, n), {second.data, kType, {n, 1}, {y.increment, 1}}, &zero,
           {&sum, kType, {1, 1}, {1, 1}});
  return sum;
}
template float dot(int32_t, const Vector &, const Vector &);
template double dot(int32_t, const Vector &, const Vector &);

}  // namespace widen::blas
