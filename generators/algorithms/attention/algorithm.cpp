#include "generators/algorithms/attention/algorithm.h"

#include <cmath>

#include "generators/formats/range.h"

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

Expr AttentionInputs::is_hidden(const Expr &key, const Expr &row, const Expr &added) const {
  Expr beyond = key >= keys_seen(row);
  if (!added.defined()) return beyond;
  // Widened within a comparison, an f16 would be promised to LLVM to be finite.
  const TypeInfo &mask = info(spec.mask);
  const Expr bits = bits_of(added);
  const uint64_t minus_infinity = uint64_t{1} << (mask.storage_bits - 1) | mask.infinity_code();
  return beyond || (has_mask && bits == Internal::make_const(bits.type(), minus_infinity));
}

Expr AttentionInputs::score(const Expr &product, const Expr &key, const Expr &row,
                            const Expr &added) const {
  Expr scaled = strict_float(product * scale);
  if (added.defined())
    scaled = select_exactly(has_mask, strict_float(scaled + as_f32(spec.mask, added)), scaled);
  return select_exactly(is_hidden(key, row, added), -INFINITY, scaled);
}

Expr AttentionInputs::marked(const Expr &weight, const Expr &key, const Expr &row,
                             const Expr &added) const {
  // Halide's constants do not tell -0 from +0, so the sign is put there at run time.
  const Expr minus_zero = (opaque_zero() + 1) << 31;
  return reinterpret<float>(select(is_hidden(key, row, added), minus_zero, bits_of(weight)));
}

Expr AttentionInputs::inverse_of_marked(const RowSum &weights) {
  return select_exactly(bits_of(weights.value) == 0, 0.0F, inverse_of(weights));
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
