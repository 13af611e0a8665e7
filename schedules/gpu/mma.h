// How a schedule asks for a warp's matrix product, on 32 bytes of k. It is exact for integers.
// Floats it adds in its own order, and truncates.
//
// A warp is 8 quads of 4 lanes. One instruction gives each lane 2 x 2 sums. The lanes of a quad
// share their two rows, and the lanes at one place in their quads share their two columns.
#pragma once

#include "generators/formats/conversions.h"

namespace widen::gpu {

inline constexpr int kMmaBytes = 32;
inline constexpr int kQuadLanes = 4, kWarpQuads = 8;
inline constexpr const char *kRowInWarp = "widen_row_in_warp";
inline constexpr const char *kColumnInWarp = "widen_column_in_warp";

// Stands for the element at `member` of a thread's own row of A, or column of B, which the
// warp holds between its lanes. The lane at place p of its quad gives bytes 8 p to 8 p + 7 as
// `share`: of that same row; and of the column (own / 2) * 2 + q % 2 of the lanes at place q / 2,
// where q is its quad. Sums of products of the two must have one loop, over all the members that
// are not 0, with every own row and column unrolled within it, and whole warps must run that loop.
// The type is i8 or u8; or else f16, bf16 or tf32 for both, and the element then an f32.
inline Halide::Expr in_warp(const char *side, widen_type type, const Halide::Expr &share,
                            const Halide::Expr &own, const Halide::Expr &member) {
  using Halide::Internal::Call;
  return Call::make(is_float(type) ? Halide::Float(32) : storage_type(type), side,
                    {share, own, member, type}, Call::PureExtern);
}

}  // namespace widen::gpu
