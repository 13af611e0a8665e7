// The CBLAS routines. A row-major matrix is the transpose of a column-major one.
#include <cstdio>
#include <utility>

#include "apps/blas/product.h"

// The program's error handler, or its BLAS's. Netlib's renumbers the arguments while its flag is
// set.
extern "C" {
WIDEN_API __attribute__((weak)) void cblas_xerbla(int32_t position, const char *routine,
                                                  const char *format, ...);
extern WIDEN_API __attribute__((weak)) int RowMajorStrg;
}

namespace {

using namespace widen::blas;

enum : int32_t { kRowMajor = 101, kColumnMajor = 102 };
enum : int32_t { kNoTrans = 111, kTrans = 112, kConjTrans = 113, kConjNoTrans = 114 };
enum : int32_t { kUpper = 121, kLower = 122 };

Transpose transpose_of(int32_t code) {
  if (code == kNoTrans || code == kConjNoTrans) return Transpose::kNo;
  return code == kTrans || code == kConjTrans ? Transpose::kYes : Transpose::kInvalid;
}

Triangle triangle_of(int32_t code) {
  if (code == kUpper) return Triangle::kUpper;
  return code == kLower ? Triangle::kLower : Triangle::kInvalid;
}

void flip(Transpose &transpose) {
  if (transpose == Transpose::kInvalid) return;
  transpose = transpose == Transpose::kNo ? Transpose::kYes : Transpose::kNo;
}

// Restates a row-major call as a column-major one, and returns its first wrong argument.
int32_t make_column_major(Gemm &call) {
  std::swap(call.m, call.n);
  std::swap(call.a, call.b);
  constexpr int32_t kPositionBefore[] = {0, 2, 1, 4, 3, 5, 6, 9, 10, 7, 8, 11, 12, 13};
  return kPositionBefore[call.wrong_argument()];
}

int32_t make_column_major(Gemv &call) {
  std::swap(call.m, call.n);
  flip(call.a.transpose);
  constexpr int32_t kPositionBefore[] = {0, 1, 3, 2, 4, 5, 6, 7, 8, 9, 10, 11};
  return kPositionBefore[call.wrong_argument()];
}

int32_t make_column_major(Syrk &call) {
  flip(call.a.transpose);
  if (call.triangle != Triangle::kInvalid)
    call.triangle = call.triangle == Triangle::kUpper ? Triangle::kLower : Triangle::kUpper;
  return call.wrong_argument();
}

void report(const char *routine, int32_t position) {
  if (&RowMajorStrg != nullptr) RowMajorStrg = 0;
  if (cblas_xerbla != nullptr) return cblas_xerbla(position, routine, "");
  fprintf(stderr, "Parameter %d to routine %s was incorrect\n", position, routine);
}

template <typename Call>
void check_and_run(const char *routine, int32_t layout, Call call) {
  if (layout != kRowMajor && layout != kColumnMajor) return report(routine, 1);
  const int32_t position = layout == kRowMajor ? make_column_major(call) : call.wrong_argument();
  if (position != 0) return report(routine, position + 1);
  call.run();
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): Real and Element are types
#define WIDEN_DEFINE_GEMM(name, Real, Element, type)                                               \
  extern "C" WIDEN_API void name(int32_t layout, int32_t trans_a, int32_t trans_b, int32_t m,      \
                                 int32_t n, int32_t k, Real alpha, const Element *a, int32_t lda,  \
                                 const Element *b, int32_t ldb, Real beta, Real *c, int32_t ldc) { \
    const Matrix left{a, lda, transpose_of(trans_a)};                                              \
    const Matrix right{b, ldb, transpose_of(trans_b)};                                             \
    const Matrix out{c, ldc, Transpose::kNo};                                                      \
    check_and_run(#name, layout, Gemm{type, m, n, k, {&alpha}, left, right, {&beta}, out});        \
  }

#define WIDEN_DEFINE_GEMV(name, Real, type)                                                       \
  extern "C" WIDEN_API void name(int32_t layout, int32_t trans, int32_t m, int32_t n, Real alpha, \
                                 const Real *a, int32_t lda, const Real *x, int32_t incx,         \
                                 Real beta, Real *y, int32_t incy) {                              \
    const Matrix matrix{a, lda, transpose_of(trans)};                                             \
    check_and_run(#name, layout,                                                                  \
                  Gemv{type, m, n, {&alpha}, matrix, {x, incx}, {&beta}, {y, incy}});             \
  }

#define WIDEN_DEFINE_SYRK(name, Real, type)                                                    \
  extern "C" WIDEN_API void name(int32_t layout, int32_t uplo, int32_t trans, int32_t n,       \
                                 int32_t k, Real alpha, const Real *a, int32_t lda, Real beta, \
                                 Real *c, int32_t ldc) {                                       \
    const Matrix matrix{a, lda, transpose_of(trans)};                                          \
    const Matrix out{c, ldc, Transpose::kNo};                                                  \
    check_and_run(#name, layout,                                                               \
                  Syrk{type, triangle_of(uplo), n, k, {&alpha}, matrix, {&beta}, out});        \
  }

#define WIDEN_DEFINE_DOT(name, Real)                                                    \
  extern "C" WIDEN_API Real name(int32_t n, const Real *x, int32_t incx, const Real *y, \
                                 int32_t incy) {                                        \
    return dot<Real>(n, {x, incx}, {y, incy});                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

WIDEN_DEFINE_GEMM(cblas_sgemm, float, float, WIDEN_F32)
WIDEN_DEFINE_GEMM(cblas_dgemm, double, double, WIDEN_F64)
WIDEN_DEFINE_GEMM(cblas_sbgemm, float, uint16_t, WIDEN_BF16)
WIDEN_DEFINE_GEMV(cblas_sgemv, float, WIDEN_F32)
WIDEN_DEFINE_GEMV(cblas_dgemv, double, WIDEN_F64)
WIDEN_DEFINE_SYRK(cblas_ssyrk, float, WIDEN_F32)
WIDEN_DEFINE_SYRK(cblas_dsyrk, double, WIDEN_F64)
WIDEN_DEFINE_DOT(cblas_sdot, float)
WIDEN_DEFINE_DOT(cblas_ddot, double)
