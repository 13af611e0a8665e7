// The contract's exp and activations, with every operation rounded.
#pragma once

#include <cmath>
#include <cstddef>

#include "runtime/include/widen_types.h"
#include "runtime/tables/exp_constants.h"
#include "runtime/tables/gelu_constants.h"
#include "runtime/tables/tanh_constants.h"

namespace widen::reference {

inline float exp(float x) {
  if (std::isnan(x)) return x;
  if (x < Exp::lowest || x > Exp::highest) return x < 0 ? 0 : INFINITY;
  const float whole = std::nearbyint(x * Exp::log2_e);
  const float rest = x - whole * Exp::ln2_high - whole * Exp::ln2_low;
  const float square = rest * rest;
  const auto &c = Exp::series;
  const float curve = c[0] + c[1] * rest + square * (c[2] + c[3] * rest + c[4] * square);
  return std::ldexp(1 + (rest + square * curve), static_cast<int>(whole));
}

inline float sigmoid(float x) {
  const float e = exp(-std::fabs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

// x sigmoid(logit), where the two have one sign.
inline float times_sigmoid(float x, float logit) {
  if (x == -INFINITY) return -0.0F;
  const float e = exp(-std::fabs(logit));
  return (x < 0 ? x * e : x) / (1 + e);
}

inline float silu(float x) {
  return times_sigmoid(x, x);
}

template <typename Float, size_t kCount>
Float horner(const Float (&coefficients)[kCount], Float x) {
  Float value = coefficients[0];
  for (size_t index = 1; index < kCount; ++index) value = value * x + coefficients[index];
  return value;
}

// x Phi(x) = max(x, 0) - |x| Phi(-|x|)
template <typename Float>
Float gelu(Float x) {
  const Float t = std::fabs(x);
  Float tail = 0;
  if (t < Gelu<Float>::limit) {
    const Float w = 1 / (t + 4);
    const Float y = t * t * Gelu<Float>::exponent_scale;
    const Float whole = std::nearbyint(y);
    const Float gauss = std::ldexp(horner(Gelu<Float>::power, y - whole), static_cast<int>(whole));
    tail = t * w * horner(Gelu<Float>::ratio, (t - 4) * w) * gauss;
  }
  return x < 0 ? -tail : x - tail;
}

inline float tanh(float x) {
  const float t = std::fabs(x);
  if (t < Tanh::series_limit)
    return std::copysign(t + t * (t * t * horner(Tanh::series, t * t)), x);
  const float e = exp(-2 * t);
  return std::copysign((1 - e) / (1 + e), x);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below 0.
inline float gelu_tanh(float x) {
  return times_sigmoid(x, x * (GeluTanh::linear + GeluTanh::cubic * (x * x)));
}

// Only ReLU and GELU have a form in f64.
template <typename Float>
Float activate(widen_activation activation, Float x) {
  switch (activation) {
    case WIDEN_ACTIVATION_RELU: return x <= 0 ? 0 : x;
    case WIDEN_ACTIVATION_GELU: return gelu(x);
    case WIDEN_ACTIVATION_SILU: return silu(static_cast<float>(x));
    case WIDEN_ACTIVATION_GELU_TANH: return gelu_tanh(static_cast<float>(x));
    case WIDEN_ACTIVATION_TANH: return tanh(static_cast<float>(x));
    case WIDEN_ACTIVATION_SIGMOID: return sigmoid(static_cast<float>(x));
    case WIDEN_ACTIVATION_EXP: return exp(static_cast<float>(x));
    default: return x;
  }
}

}  // namespace widen::reference
