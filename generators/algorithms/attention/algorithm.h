// The arithmetic of attention, for one band of queries. Its sums are the GEMM's and the softmax's.
#pragma once

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/rows/algorithm.h"

namespace widen {

// A band's arguments. Axes run from the innermost out, and what a pipeline lacks is undefined.
struct AttentionInputs {
  Spec spec;
  Conversions conversions;
  // In the runtime's pipelines (d, head, position), (d, key), (column, key), (key, head, position).
  Halide::Parameter q, k, v, mask;
  Halide::Expr has_mask, scale, causal;
  Halide::Expr first_seen;  // the keys within the causal edge at the first position
  Halide::Expr heads, rows, keys;

  // A whole pipeline has one row for each position, and this as the last axis of every Func. Its
  // buffers are (d, position, head), (d, key, kv_head), (column, key, kv_head), (key, position,
  // head).
  std::vector<Halide::Var> head;
  Halide::Expr kv_head;

  Halide::Expr query(const Halide::Expr &d, const Halide::Expr &row) const;
  // The coordinates of an element of K or V.
  std::vector<Halide::Expr> of_key(const Halide::Expr &column, const Halide::Expr &key) const;
  // And those of Q or the mask.
  std::vector<Halide::Expr> of_query(const Halide::Expr &column, const Halide::Expr &row) const;
  Halide::Expr as_f32(widen_type type, const Halide::Expr &stored) const {
    return conversions.widen(type, stored, Halide::Float(32));
  }

  // A 0 that the compiler cannot see.
  Halide::Expr opaque_zero() const;
  // The keys within a row's causal edge. It may be negative.
  Halide::Expr keys_seen(const Halide::Expr &row) const;
  // `added` is the mask's stored element, if the spec has one.
  Halide::Expr is_hidden(const Halide::Expr &key, const Halide::Expr &row,
                         const Halide::Expr &added) const;
  // From Q times K. It is -infinity for a hidden key.
  Halide::Expr score(const Halide::Expr &product, const Halide::Expr &key, const Halide::Expr &row,
                     const Halide::Expr &added) const;

  // A weight, or -0 for a hidden key, which Products::skips_minus_zero passes over.
  Halide::Expr marked(const Halide::Expr &weight, const Halide::Expr &key, const Halide::Expr &row,
                      const Halide::Expr &added) const;
  // The inverse of the sum of those, or 0 if the row sees no key.
  static Halide::Expr inverse_of_marked(const RowSum &weights);
  // Of weights times V, from that sum. If it is not finite, the sum by V times kHeadroom is used.
  static Halide::Expr average(const Halide::Expr &sum, const Halide::Expr &inverse);
  static Halide::Expr average_from_scaled(const Halide::Expr &sum, const Halide::Expr &inverse);
  Halide::Expr stored(const Halide::Expr &average) const;

  // A sum of `depth` terms, which must be at least one.
  Products products(const Halide::Expr &depth) const;
};

}  // namespace widen
