// Copies of A and B in the form that the register tile multiplies: converted, padded with zeros,
// and with each step of consecutive k in one word.
#pragma once

#include "generators/algorithms/gemm/inputs.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {

inline constexpr const char *kPackedNames[] = {"packed_a", "packed_b"};

// A condition to specialize on. Its second half always holds: Halide drops a path from the other
// paths' loop nests only if its condition is more than a bare equation.
inline Halide::Expr is_dense(const Halide::Parameter &buffer, int axis) {
  return stride_of(buffer, axis) == 1 && extent_of(buffer, axis) >= 0;
}

class Packing {
 public:
  // `weights` is the geometry of packed weights, which kGemmExact does not share.
  Packing(const GemmInputs &inputs, const GemmTile &tile, const Geometry &weights, bool has_masks)
      : inputs_(inputs), tile_(tile), weights_(weights), has_masks_(has_masks) {}

  // These are scheduled, apart from where they are computed.
  // (step, m, batch). Unless `any_layout`, A must be row-major.
  Halide::Func pack_a(bool any_layout) const;
  // (column in the panel, step, panel, batch)
  Halide::Func pack_b() const;

  // A stored element in the tile's type. Zero points are subtracted here only if a step is one k.
  Halide::Expr convert_a(const Halide::Expr &stored, const Halide::Expr &m) const;
  Halide::Expr convert_b(const Halide::Expr &stored, const Halide::Expr &n) const;
  // What those add to each element.
  int a_offset() const;
  int b_offset() const;

 private:
  struct Matrix;
  Matrix matrix_a(bool strided = false) const;
  Matrix matrix_b(bool strided = false) const;

  Halide::Expr convert(widen_type from, const Halide::Expr &stored, widen_type to,
                       const Halide::Expr &zero_point) const;
  Halide::Expr word_across(const Matrix &matrix, const Halide::Expr &step,
                           const Halide::Expr &index, int width) const;
  Halide::Expr element_along(const Matrix &matrix, const Halide::Expr &k, const Halide::Expr &index,
                             int ahead) const;
  Halide::Expr word_of_line(const Halide::Func &line, const std::vector<Halide::Expr> &at,
                            bool reverse) const;
  Halide::Func pack_decoded() const;
  Halide::Expr word_of_weights(const Halide::Func &packed) const;
  Halide::Expr transposed_b_word(const Halide::Func &packed) const;
  Halide::Expr transposed_a_word(const Halide::Func &packed) const;
  bool descending() const { return tile_.b == WIDEN_BF16; }

  const GemmInputs &inputs_;
  GemmTile tile_;
  Geometry weights_;
  bool has_masks_;
};

}  // namespace widen
