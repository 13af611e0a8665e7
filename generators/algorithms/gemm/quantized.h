// The sum of a product with quantize-a, over codes, scales and offsets. generators/formats rounds A
// and decodes B.
#pragma once

#include "generators/algorithms/gemm/algorithm.h"

namespace widen {

// What one group brings to the output at Products::at.
struct GroupTerms {
  Halide::Expr products;  // the exact i32 sum of q times the code, in any order
  Halide::Expr step, scale;
  Halide::Expr sum_of_a, offset;  // only in a format with an offset
};

// GroupTerms::sum_of_a, from the i32 sum of q.
Halide::Expr sum_of_rounded(const Halide::Expr &step, const Halide::Expr &sum_of_q);

// Takes the place of multiply_accumulate(). The terms have one axis: the group in the block.
// `whole_blocks` promises that the depth is a multiple of their length.
BlockSums accumulate_groups(
    const Products &products, bool whole_blocks,
    const std::function<GroupTerms(const Halide::Expr &group, const Halide::Expr &block)> &terms);

}  // namespace widen
