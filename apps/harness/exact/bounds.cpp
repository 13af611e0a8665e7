#include "apps/harness/exact/bounds.h"

#include <algorithm>

namespace widen::exact {
namespace {

// Covers what is rounded in Real, which has 11 bits more than any accumulator.
constexpr Real kSlack = 1 + 0x1p-8L;

// Each smooth activation is x times this.
Real share_kept(widen_activation activation, Real x) {
  if (activation == WIDEN_ACTIVATION_GELU) return std::erfc(-x / std::sqrt(Real{2})) / 2;
  if (activation == WIDEN_ACTIVATION_GELU_TANH)
    x = std::sqrt(8 / M_PIl) * (x + 0.044715L * x * x * x);
  return 1 / (1 + std::exp(-x));
}

Estimate curved(Estimate x, const Ending &ending) {
  if (ending.activation <= WIDEN_ACTIVATION_RELU) return x;
  constexpr Real kSteepestSlope = 1.13;
  constexpr Real kErfRoundoffs = 8;  // what a program's own erf or exp may be off by
  if (std::isfinite(x.value)) {
    x.error = x.error * kSteepestSlope +
              (std::fabs(x.value) + x.error) * kErfRoundoffs * ending.activation_roundoff;
    x.value *= share_kept(ending.activation, x.value);
  } else if (x.value < 0) {
    x = {0, 0, true};  // the limit is 0, but the formula gives NaN
  }
  return x;
}

Estimate activated(Estimate x, const Ending &ending) {
  x = curved(x, ending);
  if (!ending.gate) return x;
  if (ending.activation == WIDEN_ACTIVATION_RELU && x.value < 0)
    x = {0, std::max<Real>(x.value + x.error, 0), x.may_overflow};
  x.value *= *ending.gate;
  x.error *= std::fabs(*ending.gate);
  x.error += (std::fabs(x.value) + x.error) * 2 * ending.activation_roundoff +
             smallest_subnormal(WIDEN_F32);
  x.may_overflow |= std::fabs(x.value) + x.error > largest_finite(WIDEN_F32);
  return x;
}

// ReLU and the clamp are monotonic, as narrowing is, so they map a range's ends to its ends.
Real limited(Real value, const Ending &ending) {
  if (std::isnan(value)) return value;
  if (ending.activation == WIDEN_ACTIVATION_RELU && !ending.gate) value = std::max<Real>(value, 0);
  return std::clamp(value, ending.clamp_min, ending.clamp_max);
}

}  // namespace

Arithmetic::Arithmetic(widen_type type, bool loose) {
  if (!is_float(type)) return;
  relative = unit_roundoff(type) * (loose ? 2 : 1);
  absolute = loose ? smallest_normal(type) : smallest_subnormal(type);
  largest = largest_finite(type);
}

Real Arithmetic::growth(Real roundings) const {
  constexpr double kVast = 700;  // keeps a useless bound finite
  return std::exp(std::min<double>(roundings * relative, kVast));
}

// With n terms and c roundings of each, no partial sum exceeds the larger of `positive` and
// `negative` by more than the growth of n + c roundings, and each addition loses u of one.
Estimate estimate_sum(const Sum &sum, int term_roundings, const Arithmetic &arithmetic) {
  const Real n = sum.terms;
  const Real c = term_roundings;
  const Real partial = std::max(sum.positive, sum.negative);
  const Real rounding = arithmetic.relative * (n * partial + c * (sum.positive + sum.negative));
  const Real underflow = arithmetic.absolute * n * (c + 1);
  const Real growth = arithmetic.growth(n + c);
  const bool may_overflow = partial * growth > arithmetic.largest;
  const Real scale = (sum.positive + sum.negative) / std::sqrt(std::max<Real>(n, 1));
  return {sum.value, partial > 0 ? (rounding + underflow) * growth * kSlack : 0, may_overflow,
          scale + underflow / kNear};
}

Expectation::Expectation(const Estimate &estimate, const Ending &ending) {
  const auto ended = [&ending](Real value) {
    return narrowed(ending.out, limited(value, ending), Rounding::kNearestEven, ending.out_zero);
  };
  const Estimate x = activated(estimate, ending);
  exact = limited(x.value, ending);
  error = x.error;
  right = ended(x.value);
  low = ended(x.value - x.error);
  high = ended(x.value + x.error);
  const Real reach = std::max(std::fabs(estimate.value), estimate.scale) * kNear;
  const Real near = activated({estimate.value, std::min(estimate.error, reach)}, ending).error;
  near_low_ = ended(x.value - near);
  near_high_ = ended(x.value + near);
  const Real overflows[] = {INFINITY, -INFINITY, NAN};
  for (int i = 0; i < 3; ++i) {
    const Real value = activated({overflows[i]}, ending).value;
    overflows_[i] = x.may_overflow ? ended(value) : right;
  }
}

bool Expectation::accepts(Real got) const {
  return (got >= low && got <= high) || same_value(got, right) ||
         std::any_of(overflows_, overflows_ + 3, [got](Real x) { return same_value(got, x); });
}

bool Expectation::doubts(Real got) const {
  return accepts(got) && !same_value(got, right) && !(got >= near_low_ && got <= near_high_);
}

Real Expectation::share_of_bound(Real got) const {
  if (same_value(got, right)) return 0;
  const Real allowed = got > right ? high - right : right - low;
  const Real share = std::fabs(got - right) / allowed;
  if (accepts(got)) return share <= 1 ? share : 1;
  return std::isnan(share) ? INFINITY : share;
}

std::vector<Estimate> estimate_softmax(const std::vector<Real> &scores, Real spread) {
  const Arithmetic arithmetic(WIDEN_F32);
  Real largest = -INFINITY;
  for (const Real score : scores) largest = std::max(largest, score);
  Real sum = 0;
  for (const Real score : scores) sum += std::exp(score - largest);
  // The sum's terms lose as much as the share does, but those far below the largest are small.
  const auto count =
      std::count_if(scores.begin(), scores.end(), [](Real each) { return each != -INFINITY; });
  const auto roundings = static_cast<Real>(2 * count + 20);
  std::vector<Estimate> shares(scores.size());
  for (size_t at = 0; at < scores.size(); ++at) {
    const Real below = std::min<Real>(largest - scores[at], 200);
    const Real relative = std::exp(2 * spread) * arithmetic.growth(roundings + 2 * below) - 1;
    shares[at].value = std::exp(scores[at] - largest) / sum;
    shares[at].error = shares[at].value * relative + 4 * arithmetic.absolute;
    shares[at].scale = smallest_normal(WIDEN_F32);
  }
  return shares;
}

}  // namespace widen::exact
