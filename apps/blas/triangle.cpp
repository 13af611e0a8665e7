// A rank-k update, as products of rectangles. Each element has the bits that a GEMM would give it.
#include <cstdlib>
#include <cstring>
#include <utility>

#include "apps/blas/product.h"
#include "runtime/tables/extents.h"
#include "runtime/tables/types.h"

namespace widen::blas {
namespace {

// Up to this side, computing the whole square wastes less than cutting it would.
constexpr int32_t kLargestSquare = 48;

char *element(const Matrix &matrix, widen_type type, int64_t row, int64_t column) {
  if (matrix.transpose == Transpose::kYes) std::swap(row, column);
  return static_cast<char *>(const_cast<void *>(matrix.data)) +
         storage_bytes(type, row + column * matrix.leading);
}

// The product for the rectangle of C that starts at (top, left).
Gemm rectangle(const Syrk &call, int32_t top, int32_t left, int32_t rows, int32_t columns) {
  const Matrix &a = call.a;
  const Transpose other = a.transpose == Transpose::kYes ? Transpose::kNo : Transpose::kYes;
  return {call.type,
          rows,
          columns,
          call.k,
          call.alpha,
          {element(a, call.type, top, 0), a.leading, a.transpose},
          {element(a, call.type, left, 0), a.leading, other},
          call.beta,
          {element(call.c, call.type, top, left), call.c.leading, Transpose::kNo}};
}

void copy_triangle(const Syrk &call, int32_t side, const Matrix &from, const Matrix &to) {
  for (int32_t column = 0; column < side; ++column) {
    const int32_t top = call.triangle == Triangle::kUpper ? 0 : column;
    const int32_t rows = call.triangle == Triangle::kUpper ? column + 1 : side - column;
    memcpy(element(to, call.type, top, column), element(from, call.type, top, column),
           storage_bytes(call.type, rows));
  }
}

// The other triangle may be neither read nor written, so the square is made in a copy.
bool update_square(const Syrk &call, int32_t first, int32_t side) {
  void *room = calloc(static_cast<size_t>(side) * side, info(call.type).bytes());
  if (room == nullptr) return false;
  Gemm square = rectangle(call, first, first, side, side);
  const Matrix given = square.c;
  square.c = {room, side, Transpose::kNo};
  copy_triangle(call, side, given, square.c);
  square.run();
  copy_triangle(call, side, square.c, given);
  free(room);
  return true;
}

void update(const Syrk &call, int32_t first, int32_t side) {
  if (side == 1) return rectangle(call, first, first, 1, 1).run();
  if (side <= kLargestSquare && update_square(call, first, side)) return;
  const auto head =
      static_cast<int32_t>(side <= kLargestSquare ? side / 2 : round_up(side / 2, kLargestSquare));
  update(call, first, head);
  (call.triangle == Triangle::kUpper ? rectangle(call, first, first + head, head, side - head)
                                     : rectangle(call, first + head, first, side - head, head))
      .run();
  update(call, first + head, side - head);
}

}  // namespace

void Syrk::run() const {
  if (n != 0) update(*this, 0, n);
}

}  // namespace widen::blas
