#include "apps/harness/exact/softmax.h"

#include <algorithm>

namespace widen::exact {

std::vector<Estimate> estimate_softmax(const std::vector<Real> &scores, Real spread) {
  const Arithmetic arithmetic(WIDEN_F32);
  Real largest = -INFINITY;
  for (const Real score : scores) largest = std::max(largest, score);
  Real sum = 0;
  for (const Real score : scores) sum += std::exp(score - largest);
  // The sum's terms lose as much as the share does, but those far below the largest are small.
  const auto roundings = static_cast<Real>(2 * scores.size() + 20);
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
