#include "generators/formats/conversions.h"

#include <cmath>

namespace widen {
namespace {

using namespace Halide;
using Internal::make_const;

// An f32 or f64, taken apart.
struct Parts {
  explicit Parts(const Expr &value)
      : type(info(value.type().bits() == 64 ? WIDEN_F64 : WIDEN_F32)),
        bits(bits_of(value)),
        magnitude(bits & constant(type.nan_code())),
        sign(bits & constant(type.nan_code() + 1)) {}

  Expr constant(uint64_t value) const { return make_const(bits.type(), value); }
  Expr power_of_two(int exponent) const {
    return constant(static_cast<uint64_t>(exponent + type.exponent_bias()) << type.fraction_bits());
  }
  Expr is_nan() const { return magnitude > constant(type.infinity_code()); }
  Expr as_float(const Expr &from) const { return reinterpret(Float(type.storage_bits), from); }

  const TypeInfo &type;
  Expr bits, magnitude, sign;
};

// An f32 or f64 in a narrower float type, as the bits that are stored.
Expr encode(const Expr &value, const TypeInfo &to) {
  const Parts from(value);
  const int dropped = from.type.fraction_bits() - to.fraction_bits();
  const uint64_t rebias = from.type.exponent_bias() - to.exponent_bias();
  const Expr odd = from.magnitude >> dropped & 1;
  Expr code = (from.magnitude + from.constant((uint64_t{1} << (dropped - 1)) - 1) + odd) >> dropped;
  if (rebias != 0) {
    // Beside this constant, a float's last place is worth one subnormal step.
    const int least_binade = 1 - to.exponent_bias();
    const Expr anchor = from.power_of_two(least_binade + dropped);
    const Expr anchored = strict_float(from.as_float(from.magnitude) + from.as_float(anchor));
    const Expr normal = code - from.constant(rebias << to.fraction_bits());
    code =
        select(from.magnitude < from.power_of_two(least_binade), bits_of(anchored) - anchor,
               min(normal, from.constant(to.saturates ? to.largest_code() : to.infinity_code())));
  }
  if (to.saturates) {
    code = select(from.magnitude == from.constant(from.type.infinity_code()),
                  from.constant(to.infinity_code()), code);
  }
  code = select(from.is_nan(), from.constant(to.nan_code()), code);
  const Expr sign = from.sign >> (from.type.storage_bits - to.storage_bits);
  return cast(UInt(to.storage_bits), sign | code << to.padding_bits());
}

// The bits of 2^`exponent` times an f32, whose own bits are given. Nothing here can be flushed.
Expr scale_without_subnormals(const Expr &bits, int exponent) {
  const Parts from(reinterpret<float>(bits));
  const int least = 1 - from.type.exponent_bias();
  const Expr raised = from.magnitude + (exponent << from.type.fraction_bits());
  // A subnormal is given the leading one that it lacks, which is then taken off again.
  const Expr small = strict_float(from.as_float(raised + from.power_of_two(least)) -
                                  from.as_float(from.power_of_two(least + exponent)));
  return from.sign | select(from.magnitude < from.power_of_two(least), bits_of(small), raised);
}

// f16 or fp8 as an f32: its fields go where an f32 has them, and the bias is then made up for.
Expr decode(const Expr &stored, const TypeInfo &from, bool keeps_subnormals) {
  const TypeInfo &to = info(WIDEN_F32);
  const auto constant = [](uint64_t value) { return make_const(UInt(32), value); };
  const int shift = to.fraction_bits() - from.fraction_bits();
  const int rebias = to.exponent_bias() - from.exponent_bias();
  const Expr spread = bits_of(cast<int32_t>(reinterpret(Int(from.storage_bits), stored)) << shift);
  const Expr aligned = spread & constant(from.nan_code() << shift | (to.nan_code() + 1));
  const Expr scaled =
      keeps_subnormals
          ? bits_of(strict_float(reinterpret<float>(aligned) * std::ldexp(1.0F, rebias)))
          : scale_without_subnormals(aligned, rebias);
  const Expr special =
      (spread & constant(from.nan_code() << shift)) > constant(from.largest_code() << shift);
  return reinterpret<float>(scaled | select(special, constant(to.infinity_code()), constant(0)));
}

// The same, through the f16 instruction. e5m2 is the top of an f16, and e4m3 is one scaled by 2^8.
Expr decode_through_f16(const Expr &stored, const TypeInfo &from) {
  const auto from_f16 = [](const Expr &bits) { return cast<float>(reinterpret(Float(16), bits)); };
  if (from.encoding == Encoding::kIeee) {
    return from_f16(cast<uint16_t>(stored) << (16 - from.storage_bits));
  }
  // The top exponent bit starts as a copy of the sign. Adding one to the magnitude flips it only
  // from NaN.
  const Expr spread = cast<uint16_t>(cast<int16_t>(reinterpret<int8_t>(stored))) << 7;
  const Expr scaled = strict_float(from_f16(spread ^ ((spread + 0x80) & 0x4000)) * 256.0F);
  // The mask clears only zeros. Without it LLVM moves the factor to a GEMM's other operand.
  return reinterpret<float>(bits_of(scaled) & ~make_const(UInt(32), 0xFF));
}

// Both halves convert exactly, so only their sum rounds.
Expr i64_to_f64(const Expr &value, bool native) {
  if (native) return cast<double>(value);
  const auto with_offset = [](const Expr &half, uint64_t exponent_bits) {
    return reinterpret<double>(half | make_const(UInt(64), exponent_bits));
  };
  const Expr biased = bits_of(value) ^ make_const(UInt(64), uint64_t{1} << 63);
  const Expr high = with_offset(biased >> 32, 0x4530000000000000);  // 2^84
  const Expr low = with_offset(biased & make_const(UInt(64), 0xFFFFFFFFU), 0x4330000000000000);
  return strict_float(high - Expr(0x1p84 + 0x1p63 + 0x1p52) + low);
}

// An f64 that rounds to any narrower float as the i64 itself does: what is cut off sets a low bit.
Expr i64_to_odd_f64(const Expr &value, bool native) {
  const Expr bits = bits_of(value);
  const Expr cut = make_const(UInt(64), 0x7FF);
  const Expr limit = make_const(UInt(64), uint64_t{1} << 53);
  const Expr kept = select(bits + limit < limit * 2, bits, (bits | ((bits & cut) + cut)) & ~cut);
  return i64_to_f64(reinterpret<int64_t>(kept), native);
}

// A float that is a whole number, or infinite, as a saturated i32 or i64.
Expr whole_to_integer(const Expr &whole, Type to, bool native) {
  const Parts from(whole);
  const Expr fits = from.magnitude < from.power_of_two(to.bits() - 1);
  const Expr negative = from.sign != 0;
  Expr value = cast(to, from.as_float(select(fits, from.bits, 0)));
  if (!native) {
    const int fraction_bits = from.type.fraction_bits();
    const Expr exponent = cast<uint64_t>(from.magnitude >> fraction_bits);
    const Expr at_top =
        cast<uint64_t>(from.bits) << (63 - fraction_bits) | make_const(UInt(64), uint64_t{1} << 63);
    const Expr magnitude = at_top >> ((from.type.exponent_bias() + 63 - exponent) & 63);
    value = reinterpret<int64_t>(
        select(from.magnitude == 0, 0, negative, make_const(UInt(64), 0) - magnitude, magnitude));
  }
  return select(fits, value, negative, to.min(), to.max());
}

Expr float_to_integer(const Expr &value, const TypeInfo &to, const Expr &zero_point, bool has_i64) {
  const Parts from(value);
  const Type stored = storage_type(to.type);
  // Past this, the type saturates whatever the zero point.
  const Expr beyond = from.power_of_two(to.value_bits + 1);
  const Expr whole =
      round(from.as_float(select(from.is_nan(), 0, min(from.magnitude, beyond) | from.sign)));
  if (to.value_bits < 32) {
    const Expr integer = cast<int32_t>(whole);
    return saturating_cast(stored,
                           zero_point.defined() ? integer + cast<int32_t>(zero_point) : integer);
  }
  if (!zero_point.defined()) return whole_to_integer(whole, stored, to.value_bits == 32 || has_i64);
  const auto to_i64 = [&](const Expr &part) { return whole_to_integer(part, Int(64), has_i64); };
  if (to.value_bits == 32) return saturating_cast(stored, to_i64(whole) + zero_point);
  // The zero point may bring a value from beyond i64 back within it. Each half of that value fits.
  const Expr half = trunc(strict_float(whole * make_const(value.type(), 0.5)));
  const Expr sum =
      saturating_add(saturating_add(zero_point, to_i64(half)), to_i64(strict_float(whole - half)));
  return select(Parts(whole).magnitude < from.power_of_two(64), sum, to_i64(whole));
}

}  // namespace

Type storage_type(widen_type type) {
  const TypeInfo &of = info(type);
  if (of.is_block()) return UInt(8);
  if (of.is_float()) return of.storage_bits >= 32 ? Float(of.storage_bits) : UInt(of.storage_bits);
  return of.encoding == Encoding::kSigned ? Int(of.storage_bits) : UInt(of.storage_bits);
}

Expr bits_of(const Expr &value) {
  return reinterpret(UInt(value.type().bits()), value);
}

Expr select_exactly(const Expr &condition, const Expr &if_true, const Expr &if_false) {
  return reinterpret(if_true.type(), select(condition, bits_of(if_true), bits_of(if_false)));
}

Expr Conversions::widen(widen_type from, const Expr &stored, Type to) const {
  const TypeInfo &type = info(from);
  if (from == WIDEN_I64 && to.is_float() && !has_i64) {
    return cast(to, to.bits() == 64 ? i64_to_f64(stored, false) : i64_to_odd_f64(stored, false));
  }
  if (from == WIDEN_TF32) return cast(to, narrow(stored, from));
  if (from == WIDEN_BF16) return cast(to, reinterpret<float>(cast<uint32_t>(stored) << 16));
  if (!type.is_float() || type.storage_bits >= 32) return cast(to, stored);
  const bool fits_f16 =
      from == WIDEN_E4M3 || (type.encoding == Encoding::kIeee && type.exponent_bits == 5);
  return cast(
      to, has_f16 && fits_f16 ? decode_through_f16(stored, type) : decode(stored, type, is_ieee));
}

Expr Conversions::narrow(const Expr &value, widen_type to, const Expr &zero_point) const {
  const TypeInfo &type = info(to);
  const Type stored = storage_type(to);
  const Type from = value.type();
  if (!type.is_float()) {
    if (from.is_float()) return float_to_integer(value, type, zero_point, has_i64);
    if (!zero_point.defined()) return saturating_cast(stored, value);
    const Type wide = from.bits() >= stored.bits() ? from : stored;
    return saturating_cast(stored, saturating_add(cast(wide, value), cast(wide, zero_point)));
  }
  if (type.accumulator) {
    return from == Int(64) ? widen(WIDEN_I64, value, stored) : cast(stored, value);
  }
  if (!from.is_float()) {
    return narrow(from.bits() == 64 ? i64_to_odd_f64(value, has_i64) : cast<double>(value), to);
  }
  if (to == WIDEN_F16 && has_f16 && from == Float(32)) {
    // The product, which LLVM drops, keeps Halide from merging this cast with one from an integer.
    return bits_of(cast(Float(16), strict_float(value * 1.0F)));
  }
  return reinterpret(stored, encode(value, type));
}

Expr Conversions::convert(widen_type from, const Expr &stored, widen_type to) const {
  if (from == to && from != WIDEN_TF32) return stored;
  for (const widen_type wide : {is_float(to) ? WIDEN_F32 : WIDEN_I32, WIDEN_F32}) {
    if (holds(wide, from)) return narrow(widen(from, stored, storage_type(wide)), to);
  }
  return narrow(stored, to);
}

}  // namespace widen
