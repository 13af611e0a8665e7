#include "generators/algorithms/gemm/algorithm.h"

#include "generators/formats/conversions.h"

namespace widen {

using namespace Halide;

// Halide has no fma(). It relies on LLVM to fuse this multiply and add, and on the bit-for-bit
// tests to notice if that ever stops.
BlockSums multiply_accumulate(const Products &products, const std::string &name) {
  const Type accumulator = products.accumulator;
  const int steps_in_block = products.block_length / products.group;
  const Expr steps = (products.depth - 1) / products.group + 1;
  const bool spans_batches = products.blocks == Products::kOne && !accumulator.is_float();
  const Var block("block");
  const Var batch("batch");
  std::vector<Var> at = products.at;
  at.insert(at.end(), {block, batch});

  BlockSums result{Func(name), {}};
  result.sums(at) = cast(accumulator, 0);
  for (const Expr &part : products.parts) {
    Region terms = {{0, products.group}, {0, steps_in_block}};
    if (spans_batches) terms.emplace_back(0, products.batches);
    RDom r(terms, "term");
    r.where(part);
    r.where(r.y < steps - block * steps_in_block);
    if (!products.padded)
      r.where(r.x < products.depth - (block * steps_in_block + r.y) * products.group);
    const Term term{r.x, Internal::promise_clamped(block * steps_in_block + r.y, 0, steps - 1),
                    spans_batches ? Expr(r.z) : batch, result.terms.size()};
    result.sums(at) += cast(accumulator, products.a(term)) * cast(accumulator, products.b(term));
    result.terms.push_back(r);
  }
  return result;
}

Total add_blocks(const Products &products, const BlockSums &blocks) {
  const bool one = products.blocks == Products::kOne;
  const Expr blocks_in_batch = (products.depth - 1) / products.block_length + 1;
  const RDom r(0, one ? 1 : blocks_in_batch, 0, one ? 1 : products.batches, "blocks");
  std::vector<Expr> block_at(products.at.begin(), products.at.end());
  block_at.insert(block_at.end(), {r.x, r.y});
  // A corrected total is in range, but may wrap on its way there, which only unsigned types may do.
  const Type type = products.correction ? UInt(32) : products.accumulator;
  Expr block_sum = cast(type, blocks.sums(block_at));
  if (products.correction) block_sum += products.correction(r.x, r.y);

  Func total("total");
  const Expr zero = cast(type, products.zero);
  // If there is sure to be a first block, the zero need not be stored.
  const bool may_be_empty = products.blocks == Products::kAnyNumber;
  total(products.at) = may_be_empty ? zero : undef(type);
  Expr so_far = total(products.at);
  if (!may_be_empty) so_far = select_exactly(r.x == 0 && r.y == 0, zero, so_far);
  total(products.at) = strict_float(so_far + block_sum);
  return {total, r, products.accumulator};
}

}  // namespace widen
