#include "generators/formats/gelu.h"

#include <limits>

#include "generators/formats/conversions.h"
#include "generators/formats/polynomial.h"
#include "runtime/tables/gelu_constants.h"

namespace widen {
namespace {

using namespace Halide;

// t Phi(-t), for t from 0 to the limit.
template <typename Float>
Expr tail(const Expr &t) {
  using Constants = Gelu<Float>;
  constexpr int kFractionBits = std::numeric_limits<Float>::digits - 1;
  const Expr w = Expr(Float{1}) / (t + 4);
  const Expr y = t * t * Expr(Constants::exponent_scale);
  // Adding this rounds y to a whole number, and leaves that number in the low bits.
  const Expr rounder(static_cast<Float>(uint64_t{3} << (kFractionBits - 1)));
  const Expr power = polynomial(Constants::power, y - (y + rounder - rounder));
  const Expr gauss = reinterpret<Float>(bits_of(power) + (bits_of(y + rounder) << kFractionBits));
  return t * w * polynomial(Constants::ratio, (t - 4) * w) * gauss;
}

template <typename Float>
Expr gelu_of(const Expr &x) {
  const Expr sign_bit = bits_of(Expr(Float{-1})) ^ bits_of(Expr(Float{1}));
  const Expr magnitude = bits_of(x) & ~sign_bit;
  // The tail of 0 is 0, which is also what lies past the limit.
  const Expr t = select(magnitude < bits_of(Expr(Gelu<Float>::limit)), magnitude, 0);
  return with_value(with_value(reinterpret<Float>(t), tail<Float>), [&](const Expr &lost) {
    return select_exactly(x < 0, reinterpret<Float>(bits_of(lost) | sign_bit), x - lost);
  });
}

}  // namespace

Expr gelu(const Expr &x) {
  return strict_float(with_value(x, x.type().bits() == 64 ? gelu_of<double> : gelu_of<float>));
}

}  // namespace widen
