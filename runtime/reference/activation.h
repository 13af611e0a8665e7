#pragma once

#include "runtime/include/widen_types.h"
#include "runtime/reference/tanh.h"

namespace widen::reference {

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
