// How far from exact a correct program can be, whatever its order of additions.
#pragma once

#include <optional>
#include <vector>

#include "apps/harness/exact/exact_sum.h"

namespace widen::exact {

// What one operation can lose: `relative` of its result, or `absolute` where that underflows.
struct Arithmetic {
  // Exact for an integer type. `loose` is hardware that may truncate and flush subnormals.
  explicit Arithmetic(widen_type type, bool loose = false);

  // (1 + relative)^roundings
  Real growth(Real roundings) const;

  Real relative = 0;
  Real absolute = 0;
  Real largest = INFINITY;
};

// The bound of a long sum can exceed its value. So to pass, a result must also be this near the
// exact one, as a share of that or of its scale.
inline constexpr Real kNear = 0x1p-10L;

// An exact value, and the most by which a computed one can differ from it.
struct Estimate {
  Real value = 0;
  Real error = 0;
  bool may_overflow = false;  // some order gives an infinity, or NaN
  Real scale = 0;             // how large the value would be, but for a chance cancellation
};

// Each term is rounded up to `term_roundings` times, and then they are added in any order.
Estimate estimate_sum(const Sum &sum, int term_roundings, const Arithmetic &arithmetic);

// The steps that follow the arithmetic.
struct Ending {
  widen_type out = WIDEN_NO_TYPE;
  widen_activation activation = WIDEN_ACTIVATION_NONE;
  Real activation_roundoff = 0;
  Real clamp_min = -INFINITY;
  Real clamp_max = INFINITY;
  Real out_zero = 0;
  std::optional<Real> gate = {};
};

// The values that one element of the output may have.
class Expectation {
 public:
  Expectation(const Estimate &estimate, const Ending &ending);

  bool accepts(Real got) const;
  // Whether it is far from the right answer, and accepted only because the bound is so wide.
  bool doubts(Real got) const;
  // The distance of `got` from the right answer, over that of the accepted range's end.
  Real share_of_bound(Real got) const;

  Real exact;  // before narrowing, without out_zero
  Real error;  // likewise
  Real right;  // `exact`, narrowed
  Real low, high;

 private:
  Real near_low_, near_high_;
  Real overflows_[3];
};

// A softmax of scores that are each within `spread` of these, in f32, with an exp that is within 4
// ulp.
std::vector<Estimate> estimate_softmax(const std::vector<Real> &scores, Real spread);

}  // namespace widen::exact
