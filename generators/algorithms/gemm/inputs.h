// The arguments of a GEMM pipeline. Axes run from the innermost out, as in Halide.
#pragma once

#include <vector>

#include "Halide.h"
#include "generators/formats/conversions.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {

// Whatever the spec does not ask for is undefined.
struct GemmInputs {
  Spec spec;
  Conversions conversions;
  bool is_checked = false;  // Halide holds the buffers to all that the pipeline seems to read

  Halide::Parameter a;  // (k, m, batch axes...)
  Halide::Parameter b;  // (n, k, batch axes...)
  // B in panels: (column in the panel * group + member, step, panel, batch axes...).
  Halide::Parameter panels;
  Halide::Parameter column_sums;       // (n), of those panels
  Halide::Parameter loose, rounded_a;  // see GemmArgument
  Halide::Expr b_is_packed;            // read `panels` and not `b`

  Halide::Parameter a_zero, a_scale;        // (m)
  Halide::Parameter b_zero, b_scale, bias;  // (n)
  Halide::Parameter c, gate;                // (n, m)
  Halide::Expr scale, alpha, beta, clamp_min, clamp_max, out_zero;
  Halide::Expr steps;  // of GemmStep

  Halide::Expr m, n, k, batches;
  Halide::Expr checked_zero;  // if defined, a u32 0 that exists only once the arguments are checked

  Halide::Expr takes(GemmStep step) const { return (steps & static_cast<int>(step)) != 0; }
  // Undefined unless the spec has those zero points.
  Halide::Expr zero_of_row(const Halide::Expr &row) const {
    return a_zero.defined() ? read(a_zero, {row}) : Halide::Expr();
  }
  Halide::Expr zero_of_column(const Halide::Expr &column) const {
    return b_zero.defined() ? read(b_zero, {column}) : Halide::Expr();
  }

  // A 0 that the compiler cannot see.
  Halide::Expr opaque_zero() const;
  // The element at `at`, which is promised to exist, in the batch-th of the reduced batches.
  static Halide::Expr read(const Halide::Parameter &buffer, std::vector<Halide::Expr> at,
                           Halide::Expr batch = 0);
};

Halide::Expr extent_of(const Halide::Parameter &buffer, int axis);
Halide::Expr stride_of(const Halide::Parameter &buffer, int axis);

}  // namespace widen
