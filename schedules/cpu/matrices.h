// Tiles for an instruction that multiplies matrices of bytes. A vector of its sums holds two rows
// by two columns, so the vectors of two rows of the tile share their eight sums in another way.
#pragma once

#include "schedules/lowering/intrinsics.h"

namespace widen {

// Opaque calls of (bytes, half), as the two factors of a dense sum. The bytes are eight for each of
// four rows, or columns, of which the product takes the first two or the last two.
inline constexpr const char *kTwoRowsName = "widen_two_rows";
inline constexpr const char *kTwoColumnsName = "widen_two_columns";

// The same sums with one row in each vector. They come in runs of `width` of the same row. Unroll
// the rows of whatever uses them.
inline Halide::Func with_rows_apart(const Halide::Func &sums, const Halide::Var &row, int width) {
  const auto of_pair = [&](int member) {
    std::vector<Halide::Expr> at;
    for (const Halide::Var &each : sums.args())
      at.push_back(each.same_as(row) ? row / 2 * 2 + member : Halide::Expr(each));
    return sums(at);
  };
  Halide::Func apart("rows_apart");
  apart(sums.args()) = butterfly(of_pair(0), of_pair(1), width, row % 2);
  return apart;
}

}  // namespace widen
