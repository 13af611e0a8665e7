// The contract's tanh and GELU's tanh form, with every operation rounded.
#pragma once

#include <cmath>

#include "runtime/reference/exp.h"
#include "runtime/reference/gelu.h"
#include "runtime/tables/tanh_constants.h"

namespace widen::reference {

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

}  // namespace widen::reference
