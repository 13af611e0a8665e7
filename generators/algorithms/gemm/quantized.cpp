#include "generators/algorithms/gemm/quantized.h"

#include <algorithm>

#include "generators/formats/fma.h"

namespace widen {

using namespace Halide;

// sum(q c) of one group, exactly. Each target's table of instructions says what a byte dot product
// is.
static Expr sum_products(const Products &products, const GroupSplit &split,
                         const QuantizedOperands &operands, std::vector<Func> &segments) {
  const auto call = [](Type type, const char *name, const std::vector<Expr> &arguments) {
    return Internal::Call::make(type, name, arguments, Internal::Call::PureExtern);
  };
  const Type type = split.sums_type();
  std::vector<Var> at = products.at;
  at.insert(at.end(), {operands.group, operands.block});
  Expr total = 0;
  for (const Segment &segment : split.segments) {
    const RDom word(0, segment.words, "word");
    const auto [q, codes, correction, factor] = operands.of_segment(segment, word);
    Func sums = segments.emplace_back("segment_sum");
    sums(at) = correction.defined() ? reinterpret(type, correction) : cast(type, 0);
    sums(at) = call(type, kByteDotName, {sums(at), codes, q});
    const Expr weight = factor.defined() ? factor : 1 << segment.shift;
    total +=
        type == Int(32) ? sums(at) * weight : call(Int(32), kWideTotalName, {sums(at), weight});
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

GroupSplit::GroupSplit(const BlockFormat &format, ByteDot instruction) : dot(instruction) {
  const auto fits = [&](int words, int magnitude) {
    return dot.products == 4 || words * dot.products * magnitude * 127 <= INT16_MAX;
  };
  const auto add = [&](int shift, int bits, int zero_point, int largest) {
    int words = format.has_factors() ? kGroupWords / 2 : kGroupWords;
    while (!fits(words, std::max(zero_point, largest - zero_point))) words /= 2;
    for (int first = 0; first < kGroupWords; first += words) {
      const bool corrects = zero_point != 0 && dot.unsigned_codes;
      segments.push_back({first, words, shift, bits, zero_point, corrects ? corrections++ : -1});
    }
  };
  const int largest = format.table != nullptr
                          ? *std::max_element(format.table, format.table + 16) + format.zero_point
                          : (1 << (format.low.bits + format.high.bits)) - 1;
  if (!dot.unsigned_codes || fits(1, largest)) {
    add(0, 8, format.zero_point, largest);
    return;
  }
  // Even one pair of products could saturate, so each half of a code goes on its own.
  add(0, 4, format.zero_point % 16, 15);
  add(4, 4, format.zero_point / 16, 15);
}

Type GroupSplit::sums_type() const {
  return dot.products == 4 ? Int(32) : UInt(16 * 4 / dot.products);
}

Expr GroupSplit::operand(const Segment &segment, const Expr &codes) const {
  const auto each_byte = [](uint32_t byte) { return Expr(byte * 0x01010101U); };
  if (segment.bits < 8) return codes >> segment.shift & each_byte((1 << segment.bits) - 1);
  if (dot.unsigned_codes || segment.zero_point == 0) return codes;
  // No byte carries into the next.
  return (codes + each_byte(128 - segment.zero_point)) ^ each_byte(128);
}

Expr GroupSplit::correction(const Segment &segment, const std::vector<Expr> &sums) const {
  const auto lost = [&](const Expr &sum) {
    return reinterpret<uint32_t>(sum * -segment.zero_point);
  };
  if (dot.products == 4) return lost(sums[0] + sums[1] + sums[2] + sums[3]);
  return (lost(sums[0] + sums[1]) & 0xFFFF) | lost(sums[2] + sums[3]) << 16;
}

}  // namespace widen
