// Powers of two that bring a float back into range.
#pragma once

#include <cmath>
#include <limits>

#include "runtime/tables/headroom.h"

namespace widen::reference {

// An average of terms that were scaled by kHeadroom, at its true size. Finite stays finite.
template <typename Real>
Real scaled_back(Real average) {
  const Real whole = average * static_cast<Real>(1 / kHeadroom);
  const bool rounded_past = std::isfinite(average) && std::isinf(whole);
  return rounded_past ? std::copysign(std::numeric_limits<Real>::max(), whole) : whole;
}

// A float whose exponent has no bounds.
template <typename Real>
struct Unbounded {
  Real significand;
  int64_t exponent = 0;

  static Unbounded of(Real value, int64_t exponent = 0) {
    int own = 0;
    const Real significand = std::isfinite(value) ? std::frexp(value, &own) : value;
    return {significand, exponent + own};
  }
  Unbounded operator*(const Unbounded &other) const {
    return of(significand * other.significand, exponent + other.exponent);
  }
  Real rounded() const { return std::scalbln(significand, exponent); }
};

}  // namespace widen::reference
