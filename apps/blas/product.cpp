// Widen is fastest on a row-major output, so every product is taken transposed: C' = B' A'.
#include "apps/blas/product.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "runtime/include/widen.h"
#include "runtime/types.h"

namespace widen::blas {
namespace {

struct Operand {
  const void *data;
  widen_type type;
  int64_t shape[2];
  int64_t strides[2];

  widen_tensor tensor() const {
    return {const_cast<void *>(data), type, 2, shape, strides, WIDEN_DEVICE_CPU};
  }
};

// The transpose of op(matrix), which is `rows` by `columns`.
Operand transposed(const Matrix &matrix, widen_type type, int64_t rows, int64_t columns) {
  Operand operand{matrix.data, type, {columns, rows}, {matrix.leading, 1}};
  if (matrix.transpose == Transpose::kYes) std::swap(operand.strides[0], operand.strides[1]);
  return operand;
}

// With a negative increment, a vector starts at the far end of its memory.
Operand row(const Vector &vector, widen_type type, int64_t length) {
  const int64_t first = std::max<int64_t>((1 - length) * vector.increment, 0);
  return {static_cast<const char *>(vector.data) + first * info(type).bytes(),
          type,
          {1, length},
          {0, vector.increment}};
}

bool is_too_short(const Matrix &matrix, int32_t rows, int32_t columns) {
  return matrix.leading < std::max(matrix.transpose == Transpose::kYes ? columns : rows, 1);
}

// Without memory for scratch, the reference still gives the same bits.
widen_status attempt(widen_gemm_args args, widen_error &error) {
  const widen_status status = widen_gemm(&args, &error);
  if (status != WIDEN_OUT_OF_MEMORY) return status;
  widen_context plain{};
  plain.struct_size = sizeof(plain);
  plain.target = WIDEN_TARGET_REFERENCE;
  args.context = &plain;
  return widen_gemm(&args, &error);
}

template <typename Element>
void copy_into(const Operand &out, const void *dense) {
  const auto *from = static_cast<const Element *>(dense);
  auto *to = static_cast<Element *>(out.tensor().data);
  for (int64_t m = 0; m < out.shape[0]; ++m) {
    for (int64_t n = 0; n < out.shape[1]; ++n)
      to[m * out.strides[0] + n * out.strides[1]] = *from++;
  }
}

// BLAS forbids an output that overlaps an input, but no other BLAS checks, so programs do it.
widen_status attempt_through_copy(widen_gemm_args args, const Operand &out, widen_error &error) {
  args.out.data = calloc(out.shape[0] * out.shape[1], info(out.type).bytes());
  args.out.strides = nullptr;
  if (args.out.data == nullptr) return WIDEN_OUT_OF_MEMORY;
  const widen_status status = attempt(args, error);
  if (status == WIDEN_OK) {
    (out.type == WIDEN_F64 ? copy_into<double> : copy_into<float>)(out, args.out.data);
  }
  free(args.out.data);
  return status;
}

void multiply(double alpha, const Operand &a, const Operand &b, double beta, const Operand &out) {
  if (a.shape[1] == 0) alpha = 0;  // even an infinite one
  if (alpha == 0 && beta == 1) return;
  widen_gemm_args args{};
  args.struct_size = sizeof(args);
  args.a = a.tensor();
  args.b = b.tensor();
  args.out = args.c = out.tensor();
  args.alpha = &alpha;
  args.beta = &beta;
  widen_error error;
  if (attempt(args, error) == WIDEN_OK || attempt_through_copy(args, out, error) == WIDEN_OK)
    return;
  // BLAS has no status, and the caller must not go on with a stale result.
  fprintf(stderr, "libwiden_blas: %s\n", error.message);
  exit(EXIT_FAILURE);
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
  multiply(alpha, transposed(b, type, k, n), transposed(a, type, m, k), beta,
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
  multiply(alpha, row(x, type, columns), transposed(a, type, rows, columns), beta,
           row(y, type, rows));
}

}  // namespace widen::blas
