// The contract's conversions, as Halide expressions.
//
// Halide's own casts lose NaNs and round twice, and its float comparisons assume that there are
// none. So decisions are made on integer bits here, and float operations are strict.
#pragma once

#include "Halide.h"
#include "runtime/tables/types.h"

namespace widen {

// How a buffer holds the type. f16, bf16 and fp8 are unsigned bits, tf32 is a float, and a block
// format is bytes.
Halide::Type storage_type(widen_type type);

// The unsigned integer with the same bits.
Halide::Expr bits_of(const Halide::Expr &value);
// select() that keeps NaNs and the sign of zero.
Halide::Expr select_exactly(const Halide::Expr &condition, const Halide::Expr &if_true,
                            const Halide::Expr &if_false);

// use(value), with `value` named once. Halide walks a shared expression once for each use.
template <typename Use>
Halide::Expr with_value(const Halide::Expr &value, const Use &use) {
  using namespace Halide::Internal;
  const std::string name = unique_name('v');
  return Let::make(name, value, use(Variable::make(value.type(), name)));
}

// The flags choose among ways to the same values. The default way suits any target.
struct Conversions {
  bool has_f16 = false;  // the target converts vectors between f16 and f32
  bool has_i64 = false;  // and between i64 and floats
  bool is_ieee = false;  // it is sure to keep subnormals, and to have f64

  // A stored element as an f32, f64, i32 or i64. It is rounded once if `to` cannot hold it.
  // Floats do not widen to integers.
  Halide::Expr widen(widen_type from, const Halide::Expr &stored, Halide::Type to) const;

  // An f32, f64, i32 or i64 as a stored element. In an integer type `zero_point`, an i64 within
  // that type's range, is added after the rounding and before the saturation.
  Halide::Expr narrow(const Halide::Expr &value, widen_type to,
                      const Halide::Expr &zero_point = {}) const;

  // Needs Target::StrictFloat, without which LLVM takes a widened NaN for a number.
  Halide::Expr convert(widen_type from, const Halide::Expr &stored, widen_type to) const;
};

}  // namespace widen
