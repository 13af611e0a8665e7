#include "generators/formats/range.h"

#include "generators/formats/conversions.h"
#include "runtime/tables/headroom.h"

namespace widen {

using namespace Halide;

static const TypeInfo &info_of(Type type) {
  return info(type.bits() == 32 ? WIDEN_F32 : WIDEN_F64);
}

Expr exponent_field(const Expr &x) {
  return cast<int32_t>(bits_of(x) << 1 >> (info_of(x.type()).fraction_bits() + 1));
}

Expr is_finite_float(const Expr &x) {
  return exponent_field(x) <= 2 * info_of(x.type()).exponent_bias();
}

Expr power_of_two(Type type, const Expr &exponent) {
  const TypeInfo &format = info_of(type);
  return reinterpret(type, cast(UInt(type.bits()), exponent + format.exponent_bias())
                               << format.fraction_bits());
}

Expr scaled_back(const Expr &average) {
  const Expr whole = strict_float(average * Internal::make_const(average.type(), 1 / kHeadroom));
  // The code below infinity's is the largest number's.
  const Expr bits = bits_of(whole);
  return reinterpret(average.type(),
                     select(is_finite_float(average) && !is_finite_float(whole), bits - 1, bits));
}

std::pair<Expr, Expr> split_exponent(const Expr &x) {
  const TypeInfo &format = info_of(x.type());
  const Expr shift = select(exponent_field(x) == 0, 64, 0);
  const Expr normal = strict_float(x * power_of_two(x.type(), shift));
  const Expr field = exponent_field(normal);
  const Expr is_number = field != 0 && is_finite_float(x);
  const Expr exponent = select(is_number, field - format.exponent_bias(), 0);
  const Expr bits = bits_of(normal);
  return {reinterpret(x.type(), bits - (cast(bits.type(), exponent) << format.fraction_bits())),
          select(is_number, exponent - shift, 0)};
}

Expr times_power_of_two(const Expr &x, const Expr &exponent) {
  const Type type = x.type();
  const auto [significand, own] = split_exponent(x);
  const int limit = info_of(type).exponent_bias() * 3 / 2;
  const Expr near = cast<int32_t>(clamp(exponent + own, -limit, limit));
  return strict_float(significand * power_of_two(type, near / 2) *
                      power_of_two(type, near - near / 2));
}

}  // namespace widen
