#include "generators/algorithms/gemm/quantized.h"

#include "generators/formats/fma.h"

namespace widen {

using namespace Halide;

Expr sum_of_rounded(const Expr &step, const Expr &sum_of_q) {
  return strict_float(step * cast<float>(sum_of_q));
}

// Each block of k starts from 0, and takes its groups in ascending order.
BlockSums accumulate_groups(const Products &products, bool whole_blocks,
                            const std::function<GroupTerms(const Expr &, const Expr &)> &terms) {
  const int groups_in_block = products.block_length / kGroupLength;
  const Var block("block");
  std::vector<Var> at = products.at;
  at.insert(at.end(), {block, Var("batch")});
  RDom r(0, groups_in_block, "term");
  if (!whole_blocks) r.where(r < products.depth / kGroupLength - block * groups_in_block);
  const GroupTerms group = terms(r, block);

  Func sums("block_sum");
  sums(at) = 0.0F;
  Expr sum = fused_multiply_add(cast<float>(group.products), strict_float(group.step * group.scale),
                                sums(at));
  if (group.offset.defined()) sum = fused_multiply_add(group.sum_of_a, group.offset, sum);
  sums(at) = sum;
  return {sums, {r}};
}

}  // namespace widen
