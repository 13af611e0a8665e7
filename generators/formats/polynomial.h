#pragma once

#include "generators/formats/conversions.h"

namespace widen {

// In Horner's form. The highest power comes first.
template <typename Float, size_t kCount>
Halide::Expr polynomial(const Float (&coefficients)[kCount], const Halide::Expr &argument) {
  return with_value(argument, [&](const Halide::Expr &x) {
    Halide::Expr value;
    for (const Float each : coefficients)
      value = value.defined() ? value * x + Halide::Expr(each) : Halide::Expr(each);
    return value;
  });
}

}  // namespace widen
