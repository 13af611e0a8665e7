#include "generators/algorithms/gemm/algorithm.h"

#include "generators/algorithms/gemm/epilogue.h"
#include "generators/formats/conversions.h"
#include "generators/formats/fma.h"

namespace widen {

using namespace Halide;

Products::Products(const Spec &spec, const Expr &k, const Expr &batch_count,
                   const Expr &opaque_zero)
    : accumulator(storage_type(spec.acc)),
      depth(k),
      batches(batch_count),
      zero(opaque_zero),
      block_length(widen::block_length(spec)) {}

Products::Products(const GemmInputs &inputs)
    : Products(inputs.spec, inputs.k, inputs.batches, inputs.opaque_zero()) {
  if (inputs.checked_zero.defined()) zero += inputs.checked_zero;
}

Expr centred(const Conversions &conversions, widen_type from, const Expr &stored,
             const Expr &zero_point, Type type) {
  if (!zero_point.defined()) return conversions.widen(from, stored, type);
  return cast(type, cast<int32_t>(stored) - zero_point);
}

Expr centred(const Expr &widened, const Expr &zero_point) {
  if (!zero_point.defined()) return widened;
  return strict_float(widened - cast(widened.type(), zero_point));
}

// sum (a - a_zero)(b - b_zero) = sum ab - a_zero sum b - b_zero (sum a - count a_zero)
Expr zero_point_correction(const Uncentred &operands) {
  const auto &[count, a_zero, b_zero, sum_of_a, sum_of_b] = operands;
  const auto wrapping = [](const Expr &value) { return cast<uint32_t>(value); };
  Expr lost = wrapping(0);
  if (sum_of_b.defined()) lost += wrapping(a_zero) * wrapping(sum_of_b);
  if (sum_of_a.defined()) lost += wrapping(b_zero) * wrapping(sum_of_a - count * a_zero);
  return wrapping(0) - lost;
}

// Widen, then multiply and add. Integers are exact, and bf16 comes only for its dot instruction,
// which fuses. Halide finds a dot instruction only in the plain form.
static Expr multiply_add(const Expr &a, const Expr &b, const Expr &sum) {
  const Type type = sum.type();
  if (!type.is_float() || a.type().is_bfloat()) return sum + cast(type, a) * cast(type, b);
  return fused_multiply_add(cast(type, a), cast(type, b), sum);
}

// Each block of k starts from 0, and takes its products in ascending order.
BlockSums multiply_accumulate(const Products &products, const std::string &name) {
  const Type accumulator = products.accumulator;
  const int steps_in_block = products.block_length / products.step_length;
  const Expr steps = (products.depth - 1) / products.step_length + 1;
  const bool spans_batches = products.blocks == Products::kOne && !accumulator.is_float();
  const Var block("block");
  const Var batch("batch");
  std::vector<Var> at = products.at;
  at.insert(at.end(), {block, batch});

  BlockSums result{Func(name), {}};
  result.sums(at) = cast(accumulator, 0);
  for (const Expr &part : products.parts) {
    Region terms = {{0, products.step_length}, {0, steps_in_block}};
    if (spans_batches) terms.emplace_back(0, products.batches);
    RDom r(terms, "term");
    r.where(part);
    const int together = products.steps_together;
    r.where(together == 1
                ? r.y < steps - block * steps_in_block
                : r.y / together <= (steps - 1) / together - block * (steps_in_block / together));
    if (!products.padded)
      r.where(r.x < products.depth - (block * steps_in_block + r.y) * products.step_length);
    const Term term{r.x, Internal::promise_clamped(block * steps_in_block + r.y, 0, steps - 1),
                    spans_batches ? Expr(r.z) : batch, result.terms.size()};
    const Expr a = products.a(term);
    Expr b = products.b(term);
    if (products.skips_minus_zero)
      b = reinterpret<float>(reinterpret<int32_t>(b) & ~(reinterpret<int32_t>(a) >> 31));
    result.sums(at) = multiply_add(a, b, result.sums(at));
    result.terms.push_back(r);
  }
  return result;
}

// The total starts from 0, and takes its blocks in ascending order, batch after batch.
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

// Each lane sums every lanes-th step in the fixed order. Then the upper half of the lanes is added
// to the lower, until one is left.
LaneSums sum_in_lanes(Products products, int lanes) {
  const Var lane = products.at.front();
  for (Operand *operand : {&products.a, &products.b}) {
    *operand = [lanes, lane, whole = *operand](const Term &term) {
      return whole({term.member, term.step * lanes + lane, term.batch});
    };
  }
  products.depth =
      ((products.depth - 1) / (lanes * products.step_length) + 1) * products.step_length;
  LaneSums sums{multiply_accumulate(products), {}, {}};
  sums.lanes = add_blocks(products, sums.blocks);
  std::vector<Expr> upper(products.at.begin(), products.at.end());
  for (int half = lanes / 2; half > 0; half /= 2) {
    const Func last = sums.folds.empty() ? sums.lanes.total : sums.folds.back();
    upper.front() = lane + half;
    sums.folds.emplace_back("folded")(products.at) = strict_float(last(products.at) + last(upper));
  }
  return sums;
}

PlainGemm define_plain_gemm(const GemmInputs &inputs, Func out, bool in_stages) {
  const Var n("n");
  const Var m("m");
  const Var k("k");
  const Var batch("batch");
  const auto stage = [&](const char *name, const std::vector<Var> &at, const Expr &value) {
    Func func(name);
    func(at) = value;
    return func;
  };
  Products products(inputs);
  products.at = {n, m};
  const auto a = [&](const Expr &step, const Expr &row, const Expr &which) {
    return centred(inputs.conversions, inputs.spec.a,
                   GemmInputs::read(inputs.a, {step, row}, which), inputs.zero_of_row(row),
                   products.accumulator);
  };
  const auto b = [&](const Expr &column, const Expr &step, const Expr &which) {
    return centred(inputs.conversions, inputs.spec.b,
                   GemmInputs::read(inputs.b, {column, step}, which), inputs.zero_of_column(column),
                   products.accumulator);
  };
  const Func wide_a = stage("wide_a", {k, m, batch}, a(k, min(m, inputs.m - 1), batch));
  const Func wide_b = stage("wide_b", {n, k, batch}, b(min(likely(n), inputs.n - 1), k, batch));
  products.a = [&](const Term &term) {
    return in_stages ? Expr(wide_a(term.step, m, term.batch)) : a(term.step, m, term.batch);
  };
  products.b = [&](const Term &term) {
    return in_stages ? Expr(wide_b(n, term.step, term.batch)) : b(n, term.step, term.batch);
  };
  const BlockSums blocks = multiply_accumulate(products);
  const Expr total = add_blocks(products, blocks)({n, m});
  const Func sum = stage(kEndlessName, {n, m}, total);
  out(n, m) = epilogue(inputs, in_stages ? Expr(sum(n, m)) : total, n, m);
  return {blocks.sums, sum};
}

}  // namespace widen
