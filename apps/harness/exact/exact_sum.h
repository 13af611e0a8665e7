// A sum of products with no rounding at all, kept in fixed point over the whole range of f64.
#pragma once

#include <cstdint>

#include "apps/harness/exact/real.h"

namespace widen::exact {

struct Term {
  double a, b;

  Real product() const { return static_cast<Real>(a) * b; }
};

// Each is rounded only as it becomes a Real, by at most 2^-62 of itself.
struct Sum {
  Real value = 0;
  Real positive = 0;  // of the finite terms above zero
  Real negative = 0;  // of those below zero, as a magnitude
  int64_t terms = 0;

  Sum plus(Real term) const;
  Sum times(Real factor) const;
};

// Takes up to 2^41 terms.
class ExactSum {
 public:
  void add(Term term);
  Sum total() const;

 private:
  void add_bits(bool negative, uint64_t bits, int position);
  Real combine(int positive_weight, int negative_weight) const;

  // Bin i counts units of 2^(32 i - 2148), the least of which is the least product of two f64.
  static constexpr int kBinBits = 32;
  static constexpr int kLeastExponent = -2148;
  static constexpr int kBins = 132;

  __int128 bins_[2][kBins] = {};  // by sign
  int lowest_bin_ = kBins;
  int highest_bin_ = -1;
  double non_finite_ = 0;
  int64_t terms_ = 0;
};

}  // namespace widen::exact
