// Tensor cores, which Halide 21 lacks: mma.sync on 32 bytes of k. It is exact for integers. Floats
// it adds in its own order, and truncates.
//
// A warp is 8 quads of 4 lanes. One instruction gives each lane 2 x 2 sums. The lanes of a quad
// share their two rows, and the lanes at one place in their quads share their two columns.
#pragma once

#include <string>

#include "Halide.h"
#include "runtime/tables/types.h"

namespace widen::gpu {

inline constexpr int kMmaBytes = 32;
inline constexpr int kQuadLanes = 4, kWarpQuads = 8;

// Each stands for the element at `member` of a thread's own row of A, or column of B, which the
// warp holds between its lanes. The lane at place p of its quad gives bytes 8 p to 8 p + 7 as
// `share`: of that same row; and of the column (own / 2) * 2 + q % 2 of the lanes at place q / 2,
// where q is its quad. Sums of products of the two must have `member` as their loop, with every own
// row and column unrolled within it, and whole warps must run that loop. The type is i8 or u8; or
// else f16, bf16 or tf32 for both, and the element then an f32.
Halide::Expr row_in_warp(widen_type type, const Halide::Expr &share, const Halide::Expr &own,
                         const Halide::Expr &member);
Halide::Expr column_in_warp(widen_type type, const Halide::Expr &share, const Halide::Expr &own,
                            const Halide::Expr &member);

// Turns such loops into calls, and then those calls into instructions.
Halide::Internal::Stmt call_tensor_cores(const Halide::Internal::Stmt &kernel);
std::string inline_tensor_cores(const std::string &ptx);

}  // namespace widen::gpu
