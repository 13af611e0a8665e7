// Halide has no fused multiply-add, so this is an opaque call, which each target lowers.
#pragma once

#include "Halide.h"

namespace widen {

// The ending tells an autoscheduler what the call costs.
inline std::string fma_name(Halide::Type type) {
  return "widen_fma_f" + std::to_string(type.bits());
}

// a * b + c, with one rounding.
inline Halide::Expr fused_multiply_add(const Halide::Expr &a, const Halide::Expr &b,
                                       const Halide::Expr &c) {
  using Halide::Internal::Call;
  return Call::make(c.type(), fma_name(c.type()), {a, b, c}, Call::PureExtern);
}

inline bool is_fma(const Halide::Internal::Call *call) {
  return call->name == fma_name(call->type);
}

}  // namespace widen
