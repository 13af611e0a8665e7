#include "generators/algorithms/attention/algorithm.h"

#include <cmath>

namespace widen {

using namespace Halide;

Expr AttentionInputs::query(const Expr &d, const Expr &row) const {
  return as_f32(spec.query, GemmInputs::read(q, of_query(d, row)));
}

std::vector<Expr> AttentionInputs::of_key(const Expr &column, const Expr &key) const {
  if (head.empty()) return {column, key};
  return {column, key, group};
}

std::vector<Expr> AttentionInputs::of_query(const Expr &column, const Expr &row) const {
  if (head.empty()) return {column, row % heads, row / heads};
  return {column, row, head.front()};
}

Expr AttentionInputs::is_hidden(const Expr &key, const Expr &row, const Expr &added) const {
  Expr beyond = key >= select(causal, min(first_seen + row / heads, keys), keys);
  if (!added.defined()) return beyond;
  return beyond || (has_mask && bits_of(added) == bits_of(-INFINITY));
}

Expr AttentionInputs::score(const Expr &product, const Expr &key, const Expr &row,
                            const Expr &added) const {
  Expr scaled = strict_float(product * scale);
  if (added.defined()) scaled = select_exactly(has_mask, strict_float(scaled + added), scaled);
  return select_exactly(is_hidden(key, row, added), -INFINITY, scaled);
}

Products AttentionInputs::products(const Expr &depth) const {
  Products sum(spec, depth, 1, reinterpret<uint32_t>(keys) >> 31);
  sum.blocks = Products::kAtLeastOne;
  return sum;
}

}  // namespace widen
