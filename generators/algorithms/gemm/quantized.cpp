#include "generators/algorithms/gemm/quantized.h"

#include <algorithm>

#include "generators/formats/fma.h"

namespace widen {

using namespace Halide;

static Expr call(Type type, const char *name, const std::vector<Expr> &arguments) {
  return Internal::Call::make(type, name, arguments, Internal::Call::PureExtern);
}

// Each target's table of instructions says what these calls are.
static Expr add_word(const GroupSplit &split, const Expr &sums,
                     const QuantizedOperands::OfSegment &operands, const Expr &word) {
  if (split.method == GroupSplit::kByMatrices)
    return call(Int(32), kMatrixDotName, {sums, operands.codes(2 * word), operands.q(2 * word)});
  const Expr q = operands.q(word);
  const Expr codes = operands.codes(word);
  if (split.method == GroupSplit::kDirect) return call(sums.type(), kByteDotName, {sums, codes, q});
  if (split.method == GroupSplit::kByPairs) {
    const Expr odd = word + kGroupWords;
    return call(Int(32), kCrossedDotName, {sums, q, operands.q(odd), codes, operands.codes(odd)});
  }
  // No table holds -128. The magnitudes of q serve several vectors.
  if (split.format.table != nullptr) return call(Int(32), kSignedDotName, {sums, q, codes});
  return call(Int(32), kSignedDotName, {sums, codes, q});
}

// sum(q c) of one group, exactly.
static Expr sum_products(const Products &products, const GroupSplit &split,
                         const QuantizedOperands &operands, std::vector<Func> &segments) {
  const Type type = split.sums_type();
  std::vector<Var> at = products.at;
  at.insert(at.end(), {operands.group, operands.block});
  Expr total = 0;
  for (const Segment &segment : split.segments) {
    // Where adding takes an instruction of its own, the first word's products need none.
    const int first = split.dot.products == 2 && !split.corrects() ? 1 : 0;
    const int steps = segment.words / (split.method == GroupSplit::kByMatrices ? 2 : 1);
    const RDom word(first, steps - first, "word");
    const QuantizedOperands::OfSegment own = operands.of_segment(segment);
    Func sums = segments.emplace_back("segment_sum");
    const Expr start = split.corrects() ? reinterpret(type, own.correction) : cast(type, 0);
    sums(at) = first == 0 ? start : add_word(split, start, own, 0);
    sums(at) = add_word(split, sums(at), own, word);
    const Expr factor = own.factor.defined() ? own.factor : 1;
    total +=
        type == Int(32) ? sums(at) * factor : call(Int(32), kWideTotalName, {sums(at), factor});
  }
  return total;
}

// What the offset is multiplied by. The sum of integers is exact in f32.
static Expr offset_weight(const QuantizedOperands &operands) {
  if (operands.sum_of_a.defined()) return operands.sum_of_a;
  const Expr first = strict_float(operands.half_sums[0] * operands.offset_factors[0]);
  return sum_of_rounded(
      operands.step, fused_multiply_add(operands.half_sums[1], operands.offset_factors[1], first));
}

// Each block of k starts from 0, and takes its groups in ascending order.
QuantizedSums accumulate_groups(const Products &products, const GroupSplit &split,
                                const QuantizedOperands &operands, bool whole_blocks) {
  const int groups_in_block = products.block_length / kGroupLength;
  std::vector<Var> at = products.at;
  at.insert(at.end(), {operands.block, Var("batch")});
  RDom r(0, groups_in_block, "term");
  if (!whole_blocks) r.where(r < products.depth / kGroupLength - operands.block * groups_in_block);

  Func sums("block_sum");
  std::vector<Func> segments;
  sums(at) = 0.0F;
  Expr sum =
      fused_multiply_add(strict_float(operands.step * operands.scale),
                         cast<float>(sum_products(products, split, operands, segments)), sums(at));
  if (operands.offset.defined())
    sum = fused_multiply_add(offset_weight(operands), operands.offset, sum);
  sums(at) = Internal::substitute(operands.group.name(), r, sum);
  return {{sums, {r}}, segments};
}

Expr sum_of_rounded(const Expr &step, const Expr &sum_of_q) {
  return strict_float(step * cast<float>(sum_of_q));
}

GroupSplit::GroupSplit(const BlockFormat &format, ByteDot instruction, bool one_row)
    : format(format), dot(instruction), zero_point(format.zero_point) {
  const auto fits = [&](int words, int magnitude) {
    return dot.products == 4 || words * dot.products * magnitude * 127 <= INT16_MAX;
  };
  const int largest = format.table != nullptr
                          ? *std::max_element(format.table, format.table + 16) + format.zero_point
                          : (1 << (format.low.bits + format.high.bits)) - 1;
  if (dot.unsigned_codes && !fits(1, largest)) {
    method = one_row ? kBySigns : kByPairs;
    dot = {.unsigned_codes = !one_row, .products = 4};
  }
  if (dot.has_matrices && !one_row) method = kByMatrices;
  folds = dot.unsigned_codes && dot.products == 4 && format.low.bits == 2 && !one_row;
  if (folds) zero_point *= 31;  // q3_k's products run from -4 x 31 to -4 x -32
  int words = format.has_factors() && !folds ? kGroupWords / 2 : kGroupWords;
  while (!fits(words, std::max(format.zero_point, largest - format.zero_point))) words /= 2;
  for (int first = 0; first < kGroupWords; first += words) segments.push_back({first, words});
}

// Each byte ends within 0 to 255, so what it carries or borrows on the way is returned.
Expr GroupSplit::folded(const Expr &codes, const Expr &factor) const {
  return codes * bits_of(factor) + bits_of(zero_point - format.zero_point * factor) * 0x01010101;
}

Type GroupSplit::sums_type() const {
  return dot.products == 4 ? Int(32) : UInt(16 * 4 / dot.products);
}

Expr GroupSplit::correction(const std::vector<Expr> &sums) const {
  const auto lost = [&](const Expr &sum) { return reinterpret<uint32_t>(sum * -zero_point); };
  if (dot.products == 4) return lost(sums[0] + sums[1] + sums[2] + sums[3]);
  return (lost(sums[0] + sums[1]) & 0xFFFF) | lost(sums[2] + sums[3]) << 16;
}

// With z the zero point, (q0 + z) (q1 + z) - z z = q0 q1 + z (q0 + q1).
Expr GroupSplit::excess_of_q(const Expr &even, const Expr &odd) const {
  const Expr zeros = Expr(static_cast<uint32_t>(format.zero_point) * 0x10001U);
  const int squares = 2 * format.zero_point * format.zero_point;
  return call(Int(32), kCrossedDotName, {-squares, even, odd, zeros, zeros});
}

Expr GroupSplit::excess_of_codes(const Expr &even, const Expr &odd) {
  return call(Int(32), kCrossedDotName, {0, Expr(0U), Expr(0U), even, odd});
}

}  // namespace widen
