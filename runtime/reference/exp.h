// The contract's exp, sigmoid and SiLU, with every operation rounded.
#pragma once

#include <cmath>

#include "runtime/tables/exp_constants.h"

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

}  // namespace widen::reference
