// The contract's GELU: x Phi(x) = max(x, 0) - |x| Phi(-|x|), with every operation rounded.
#pragma once

#include <cmath>
#include <cstddef>

#include "runtime/tables/gelu_constants.h"

namespace widen::reference {

template <typename Float, size_t kCount>
Float horner(const Float (&coefficients)[kCount], Float x) {
  Float value = coefficients[0];
  for (size_t index = 1; index < kCount; ++index) value = value * x + coefficients[index];
  return value;
}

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

}  // namespace widen::reference
