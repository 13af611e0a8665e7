// Copies of A and B in the form that the register tile multiplies: converted, padded with zeros,
// and with each group of consecutive k in one word.
#pragma once

#include "generators/algorithms/gemm/inputs.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {

inline constexpr const char *kStagedNames[] = {"staged_a", "staged_b"};

// A condition to specialize on. Its second half always holds: Halide drops a path from the other
// paths' loop nests only if its condition is more than a bare equation.
inline Halide::Expr is_dense(const Halide::Parameter &buffer, int axis) {
  return stride_of(buffer, axis) == 1 && extent_of(buffer, axis) >= 0;
}

class Staging {
 public:
  // `packed` is the geometry of packed weights, which kGemmExact does not share.
  Staging(const GemmInputs &inputs, const GemmTile &tile, const Geometry &packed, bool has_masks)
      : inputs_(inputs), tile_(tile), packed_(packed), has_masks_(has_masks) {}

  // These are scheduled, apart from where they are computed.
  // (step, m, batch). Unless `any_layout`, A must be row-major.
  Halide::Func stage_a(bool any_layout) const;
  // (column in the panel, step, panel, batch)
  Halide::Func stage_b() const;

  // A stored element in the tile's type. Zero points are subtracted here only if the group is 1.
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
  Halide::Func stage_decoded() const;
  Halide::Expr packed_word(const Halide::Func &staged) const;
  Halide::Expr transposed_b_word(const Halide::Func &staged) const;
  Halide::Expr transposed_a_word(const Halide::Func &staged) const;
  bool descending() const { return tile_.b == WIDEN_BF16; }

  const GemmInputs &inputs_;
  GemmTile tile_;
  Geometry packed_;
  bool has_masks_;
};

}  // namespace widen
