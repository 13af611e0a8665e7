// The Fortran routines. They ignore the hidden lengths of their strings, which C callers omit.
#include <cstdio>
#include <cstring>

#include "apps/blas/product.h"

// The program's error handler, or its BLAS's.
extern "C" WIDEN_API __attribute__((weak)) void xerbla_(const char *routine,
                                                        const int32_t *position, size_t length);

namespace {

using namespace widen::blas;

Transpose transpose_of(char letter) {
  if (letter == 'N' || letter == 'n') return Transpose::kNo;
  const bool yes = letter == 'T' || letter == 't' || letter == 'C' || letter == 'c';
  return yes ? Transpose::kYes : Transpose::kInvalid;
}

Triangle triangle_of(char letter) {
  if (letter == 'U' || letter == 'u') return Triangle::kUpper;
  return letter == 'L' || letter == 'l' ? Triangle::kLower : Triangle::kInvalid;
}

template <typename Call>
void check_and_run(const char *routine, const Call &call) {
  const int32_t position = call.wrong_argument();
  if (position == 0) return call.run();
  if (xerbla_ != nullptr) return xerbla_(routine, &position, strlen(routine));
  fprintf(stderr, " ** On entry to %s parameter number %2d had an illegal value\n", routine,
          position);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): Real and Element are types
#define WIDEN_DEFINE_GEMM(name, NAME, Real, Element, type)                                         \
  extern "C" WIDEN_API void name(                                                                  \
      const char *trans_a, const char *trans_b, const int32_t *m, const int32_t *n,                \
      const int32_t *k, const Real *alpha, const Element *a, const int32_t *lda, const Element *b, \
      const int32_t *ldb, const Real *beta, Real *c, const int32_t *ldc) {                         \
    const Matrix left{a, *lda, transpose_of(*trans_a)};                                            \
    const Matrix right{b, *ldb, transpose_of(*trans_b)};                                           \
    const Matrix out{c, *ldc, Transpose::kNo};                                                     \
    check_and_run(NAME, Gemm{type, *m, *n, *k, {alpha}, left, right, {beta}, out});                \
  }

#define WIDEN_DEFINE_ROUTINES(prefix, PREFIX, Real, type)                                         \
  WIDEN_DEFINE_GEMM(prefix##gemm_, PREFIX "GEMM ", Real, Real, type)                              \
  extern "C" WIDEN_API void prefix##gemv_(const char *trans, const int32_t *m, const int32_t *n,  \
                                          const Real *alpha, const Real *a, const int32_t *lda,   \
                                          const Real *x, const int32_t *incx, const Real *beta,   \
                                          Real *y, const int32_t *incy) {                         \
    const Matrix matrix{a, *lda, transpose_of(*trans)};                                           \
    check_and_run(PREFIX "GEMV ",                                                                 \
                  Gemv{type, *m, *n, {alpha}, matrix, {x, *incx}, {beta}, {y, *incy}});           \
  }                                                                                               \
  extern "C" WIDEN_API void prefix##syrk_(                                                        \
      const char *uplo, const char *trans, const int32_t *n, const int32_t *k, const Real *alpha, \
      const Real *a, const int32_t *lda, const Real *beta, Real *c, const int32_t *ldc) {         \
    const Matrix matrix{a, *lda, transpose_of(*trans)};                                           \
    const Matrix out{c, *ldc, Transpose::kNo};                                                    \
    check_and_run(PREFIX "SYRK ",                                                                 \
                  Syrk{type, triangle_of(*uplo), *n, *k, {alpha}, matrix, {beta}, out});          \
  }                                                                                               \
  extern "C" WIDEN_API Real prefix##dot_(const int32_t *n, const Real *x, const int32_t *incx,    \
                                         const Real *y, const int32_t *incy) {                    \
    return dot<Real>(*n, {x, *incx}, {y, *incy});                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

WIDEN_DEFINE_ROUTINES(s, "S", float, WIDEN_F32)
WIDEN_DEFINE_ROUTINES(d, "D", double, WIDEN_F64)
WIDEN_DEFINE_GEMM(sbgemm_, "SBGEMM", float, uint16_t, WIDEN_BF16)
