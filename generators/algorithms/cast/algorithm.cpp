#include "generators/algorithms/cast/algorithm.h"

#include "generators/formats/exp.h"
#include "generators/formats/gelu.h"
#include "generators/formats/tanh.h"

namespace widen {

using namespace Halide;

static Expr activation_of(widen_activation activation, const Expr &x) {
  // As integers, the floats from -0 to -inf are the least.
  constexpr int32_t kMinusInfinity = -0x800000;
  switch (activation) {
    case WIDEN_ACTIVATION_RELU:
      return select_exactly(reinterpret<int32_t>(x) <= kMinusInfinity, 0.0F, x);
    case WIDEN_ACTIVATION_GELU: return gelu(x);
    case WIDEN_ACTIVATION_SILU: return silu(x);
    case WIDEN_ACTIVATION_GELU_TANH: return gelu_tanh(x);
    case WIDEN_ACTIVATION_TANH: return hyperbolic_tangent(x);
    case WIDEN_ACTIVATION_SIGMOID: return sigmoid(x);
    case WIDEN_ACTIVATION_EXP: return exponential(x);
    default: return x;
  }
}

Expr cast_element(const Spec &spec, widen_activation activation, const Conversions &conversions,
                  const Expr &in, const Expr &has_gate, const Expr &gate) {
  if (activation == WIDEN_ACTIVATION_NONE && spec.gate == 0)
    return conversions.convert(spec.in, in, spec.out);
  Expr value = with_value(conversions.widen(spec.in, in, Float(32)),
                          [&](const Expr &x) { return activation_of(activation, x); });
  if (spec.gate != 0) {
    value = with_value(value, [&](const Expr &x) {
      const Expr gated = strict_float(x * conversions.widen(spec.gate, gate, Float(32)));
      return select_exactly(has_gate, gated, x);
    });
  }
  return with_value(value, [&](const Expr &x) { return conversions.narrow(x, spec.out); });
}

}  // namespace widen
