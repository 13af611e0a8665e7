#include "generators/formats/tanh.h"

#include "generators/formats/conversions.h"
#include "generators/formats/exp.h"
#include "generators/formats/polynomial.h"
#include "runtime/tables/tanh_constants.h"

namespace widen {

using namespace Halide;

static Expr tanh_of_magnitude(const Expr &t) {
  const Expr near_zero = t + t * (t * t * polynomial(Tanh::series, t * t));
  return with_value(exp_of_negative(-2.0F * t), [&](const Expr &e) {
    return select_exactly(t < Tanh::series_limit, near_zero, (1.0F - e) / (1.0F + e));
  });
}

Expr hyperbolic_tangent(const Expr &x) {
  return strict_float(with_value(bits_of(x), [](const Expr &bits) {
    const Expr sign = Expr(uint32_t{1} << 31);
    const Expr magnitude = with_value(reinterpret<float>(bits & ~sign), tanh_of_magnitude);
    return reinterpret<float>(bits_of(magnitude) | (bits & sign));
  }));
}

Expr gelu_tanh(const Expr &x) {
  return strict_float(with_value(x, [](const Expr &given) {
    return times_sigmoid(given, given * (GeluTanh::linear + GeluTanh::cubic * (given * given)));
  }));
}

}  // namespace widen
