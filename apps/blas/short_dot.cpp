// In the fixed order each block of a dot product is one chain of multiply-adds, which no vector can
// share. So a few chains run side by side, straight from where the terms lie.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "apps/blas/product.h"
#include "runtime/system/float_mode.h"
#include "runtime/tables/gemm_variants.h"

#if defined(__x86_64__)
#define WIDEN_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define WIDEN_WITH_FMA __attribute__((noinline))
#endif

namespace widen::blas {
namespace {

// As many as keep the loads busy.
constexpr int kMostChains = 4;

template <typename Real>
__attribute__((always_inline)) inline Real term(const Vector &vector, int64_t at) {
  Real value;
  memcpy(&value, static_cast<const char *>(vector.data) + at * vector.increment * sizeof(Real),
         sizeof(Real));
  return value;
}

// Adds the kChains blocks from `first` on to `total`. The last has `rest` terms.
template <int kChains, typename Real>
WIDEN_WITH_FMA Real add_blocks(Real total, Vector x, Vector y, int64_t first, int64_t rest) {
  Real sums[kChains] = {};
  for (int64_t k = 0; k < (kChains == 1 ? rest : kFloatBlock); ++k) {
#pragma GCC unroll 4
    for (int chain = 0; chain < kChains; ++chain) {
      const int64_t at = first + chain * kFloatBlock + k;
      if (chain + 1 < kChains || k < rest)
        sums[chain] = std::fma(term<Real>(x, at), term<Real>(y, at), sums[chain]);
    }
  }
  for (const Real sum : sums) total += sum;
  return total;
}

}  // namespace

template <typename Real>
Real short_dot(int32_t n, const Vector &x, const Vector &y) {
  constexpr decltype(&add_blocks<1, Real>) kSteps[kMostChains] = {
      add_blocks<1, Real>, add_blocks<2, Real>, add_blocks<3, Real>, add_blocks<4, Real>};
  const ContractFloatMode mode;
  Real total = 0;
  for (int32_t first = 0; first < n; first += kMostChains * kFloatBlock) {
    const int32_t last = std::min(n - first, kMostChains * kFloatBlock) - 1;
    total = kSteps[last / kFloatBlock](total, x, y, first, last % kFloatBlock + 1);
  }
  return total;
}
template float short_dot(int32_t, const Vector &, const Vector &);
template double short_dot(int32_t, const Vector &, const Vector &);

}  // namespace widen::blas
