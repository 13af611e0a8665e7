#include "generators/algorithms/attention/algorithm.h"

#include "generators/formats/exp.h"
#include "generators/formats/range.h"
#include "generators/formats/tanh.h"

namespace widen {

using namespace Halide;

Expr AttentionInputs::query(const Expr &d, const Expr &row) const {
  return as_f32(spec.query, GemmInputs::read(q, of_query(d, row)));
}

std::vector<Expr> AttentionInputs::of_key(const Expr &column, const Expr &key) const {
  if (head.empty()) return {column, key};
  return {column, key, kv_head};
}

std::vector<Expr> AttentionInputs::of_query(const Expr &column, const Expr &row) const {
  if (head.empty()) return {column, row % heads, row / heads};
  return {column, row, head.front()};
}

Expr AttentionInputs::opaque_zero() const {
  return reinterpret<uint32_t>(keys) >> 31;
}

Expr AttentionInputs::keys_seen(const Expr &row) const {
  return select(causal, min(first_seen + row / heads, keys), keys);
}

Expr AttentionInputs::scaled(const Expr &product) const {
  return strict_float(product * scale);
}

Expr AttentionInputs::biased(const Expr &scaled, const Expr &added) const {
  Expr score = scaled;
  if (spec.softcap != 0) {
    const Expr capped = softcap * hyperbolic_tangent(strict_float(score * (1.0F / softcap)));
    score = select_exactly(has_softcap, strict_float(capped), score);
  }
  if (!is_float(spec.mask)) return score;
  return with_value(score, [&](const Expr &named) {
    return select_exactly(has_mask, strict_float(named + as_f32(spec.mask, added)), named);
  });
}

Expr AttentionInputs::inverse_with_sink(const RowSum &weights, const Expr &largest,
                                        const Expr &sink) {
  return inverse_of(weights.value + exp_of_negative(strict_float(sink - largest)));
}

Expr AttentionInputs::average(const Expr &sum, const Expr &inverse) {
  return strict_float(sum * inverse);
}

Expr AttentionInputs::average_from_scaled(const Expr &sum, const Expr &inverse) {
  return with_value(average(sum, inverse), scaled_back);
}

Expr AttentionInputs::stored(const Expr &average) const {
  return with_value(average, [&](const Expr &wide) { return conversions.narrow(wide, spec.out); });
}

Products AttentionInputs::products(const Expr &depth) const {
  Products sum(spec, depth, 1, opaque_zero());
  sum.blocks = Products::kAtLeastOne;
  return sum;
}

}  // namespace widen
