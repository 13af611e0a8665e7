#include "apps/harness/exact/exact_sum.h"

#include <algorithm>
#include <cstring>

namespace widen::exact {
namespace {

constexpr int kPrecision = 53;

// |value| = significand * 2^(position - 1074)
struct Parts {
  explicit Parts(double value) {
    constexpr uint64_t kOne = uint64_t{1} << (kPrecision - 1);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof(bits));
    const int biased = static_cast<int>(bits / kOne % 2048);
    significand = bits % kOne + (biased > 0 ? kOne : 0);
    position = std::max(biased, 1) - 1;
  }

  uint64_t significand;
  int position;
};

}  // namespace

Sum Sum::plus(Real term) const {
  const Real finite = std::isfinite(term) ? term : 0;
  return {value + term, positive + std::max<Real>(finite, 0), negative - std::min<Real>(finite, 0),
          terms + 1};
}

Sum Sum::times(Real factor) const {
  Sum scaled{value * factor, positive * std::fabs(factor), negative * std::fabs(factor), terms};
  if (factor < 0) std::swap(scaled.positive, scaled.negative);
  return scaled;
}

inline void ExactSum::add_bits(bool negative, uint64_t bits, int position) {
  if (bits == 0) return;
  const int bin = position / kBinBits;
  bins_[negative ? 1 : 0][bin] += static_cast<__int128>(bits) << (position & (kBinBits - 1));
  lowest_bin_ = std::min(lowest_bin_, bin);
  highest_bin_ = std::max(highest_bin_, bin);
}

void ExactSum::add(Term term) {
  ++terms_;
  if (!std::isfinite(term.a) || !std::isfinite(term.b)) {
    non_finite_ += term.a * term.b;
    return;
  }
  const Parts a(term.a);
  const Parts b(term.b);
  const bool negative = std::signbit(term.a) != std::signbit(term.b);
  const auto product = static_cast<unsigned __int128>(a.significand) * b.significand;
  const int position = a.position + b.position;
  add_bits(negative, static_cast<uint64_t>(product) % (uint64_t{1} << kPrecision), position);
  add_bits(negative, static_cast<uint64_t>(product >> kPrecision), position + kPrecision);
}

// Carries leave signed digits of at most half a bin's range, so no digit can cancel those below
// it, and adding them from the lowest up loses only what a Real cannot hold.
Real ExactSum::combine(int positive_weight, int negative_weight) const {
  Real value = 0;
  __int128 carry = 0;
  int bin = lowest_bin_;
  for (; bin <= highest_bin_ || carry != 0; ++bin) {
    if (bin < kBins) carry += bins_[0][bin] * positive_weight + bins_[1][bin] * negative_weight;
    const auto digit = static_cast<int32_t>(carry);
    carry = (carry - digit) >> kBinBits;
    value = (value + digit) / (int64_t{1} << kBinBits);
  }
  return std::ldexp(value, bin * kBinBits + kLeastExponent);
}

Sum ExactSum::total() const {
  return {combine(1, -1) + non_finite_, combine(1, 0), combine(0, 1), terms_};
}

}  // namespace widen::exact
