// The arithmetic of attention, for one band of queries. Its sums are the GEMM's and the softmax's.
#pragma once

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/rows/algorithm.h"

namespace widen {

// A band's arguments. Axes run from the innermost out, and what a pipeline lacks is undefined.
struct AttentionInputs {
  Spec spec;
  Conversions conversions;
  // In the runtime's pipelines (d, head, position), (d, key), (column, key) and (key).
  Halide::Parameter q, k, v, mask, sinks;
  Halide::Expr has_mask, has_softcap, scale, softcap, causal;
  Halide::Expr first_seen;  // the keys within the causal edge at the first position
  Halide::Expr heads, rows, keys;

  // A whole pipeline has one row for each position, and this as the last axis of every Func. Its
  // buffers are (d, position, head), (d, key, kv_head), (column, key, kv_head), (key, position,
  // head) and (head).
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
  // Q times K becomes a score in these two steps. `added` is the mask's stored element, if the spec
  // has one.
  Halide::Expr scaled(const Halide::Expr &product) const;
  Halide::Expr biased(const Halide::Expr &scaled, const Halide::Expr &added) const;
  // Of the sum of a row's weights and its sink's. `largest` covers the sink too.
  static Halide::Expr inverse_with_sink(const RowSum &weights, const Halide::Expr &largest,
                                        const Halide::Expr &sink);
  // Of weights times V, from that sum. If it is not finite, the sum by V times kHeadroom is used.
  static Halide::Expr average(const Halide::Expr &sum, const Halide::Expr &inverse);
  static Halide::Expr average_from_scaled(const Halide::Expr &sum, const Halide::Expr &inverse);
  Halide::Expr stored(const Halide::Expr &average) const;

  // A sum of `depth` terms, which must be at least one.
  Products products(const Halide::Expr &depth) const;
};

}  // namespace widen
