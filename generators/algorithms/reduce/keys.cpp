#include "generators/algorithms/reduce/keys.h"

#include "generators/formats/conversions.h"
#include "runtime/tables/reduce_spec.h"

namespace widen {
namespace {

using Halide::Expr;
using Halide::reinterpret;
using Halide::Internal::make_const;

// The format whose bits are compared. tf32 is rounded on load, and is an f32 from then on.
const TypeInfo &format_of(const Spec &spec) {
  return info(spec.in == WIDEN_TF32 ? WIDEN_F32 : spec.in);
}

// The greatest magnitude that is not NaN.
uint64_t last_number(const TypeInfo &format) {
  return format.encoding == Encoding::kIeee ? format.infinity_code() : format.largest_code();
}

// Sign and magnitude to two's complement, with -0 as -1; and back again.
Expr flip_negatives(const Expr &bits) {
  return bits ^ ((bits >> (bits.type().bits() - 1)) & bits.type().max());
}

// Negative NaNs are the lowest integers, so a step down by their number wraps them to the top.
// The step is unsigned, because Halide assumes that signed integers never wrap.
Expr step_by_nans(const TypeInfo &format, const Expr &ordered, bool down) {
  const Halide::Type wrapping = Halide::UInt(format.storage_bits);
  const Expr nans = make_const(wrapping, format.nan_code() - last_number(format));
  const Expr bits = reinterpret(wrapping, ordered);
  return reinterpret(ordered.type(), down ? bits - nans : bits + nans);
}

Expr reverse_for_least(const Spec &spec, const Expr &ordered) {
  return seeks_least(spec.op) ? ~ordered : ordered;
}

}  // namespace

Halide::Type key_type(const Spec &spec) {
  return is_float(spec.in) ? Halide::Int(info(spec.in).storage_bits) : storage_type(spec.in);
}

Expr selection_key(const Spec &spec, const Expr &stored) {
  if (is_integer(spec.in)) return reverse_for_least(spec, stored);
  const TypeInfo &format = format_of(spec);
  const Halide::Type type = key_type(spec);
  const Expr bits =
      reinterpret(type, spec.in == WIDEN_TF32 ? Conversions().narrow(stored, WIDEN_TF32) : stored);
  if (!finds_index(spec.op)) {
    return step_by_nans(format, reverse_for_least(spec, flip_negatives(bits)), true);
  }
  // A negative number gives minus its magnitude. As unsigned bits, every NaN is above the rest.
  const Expr signed_bits = seeks_least(spec.op) ? bits ^ type.min() : bits;
  const Expr code = bits_of(signed_bits);
  const Expr sign = make_const(code.type(), format.nan_code() + 1);
  const Expr first_nan = make_const(code.type(), last_number(format) + 1);
  const auto nans = static_cast<int64_t>(format.nan_code() - last_number(format));
  const Expr is_negative = signed_bits < make_const(type, -nans);
  return reinterpret(type, select(is_negative, sign - code, min(code, first_nan)));
}

Expr element_with_key(const Spec &spec, const Expr &key) {
  if (is_integer(spec.in)) return reverse_for_least(spec, key);
  const Expr ordered = reverse_for_least(spec, step_by_nans(format_of(spec), key, false));
  return reinterpret(storage_type(spec.in), flip_negatives(ordered));
}

}  // namespace widen
