// In the fixed order each block of a dot product is one chain of multiply-adds, which no vector can
// share. So a few chains run side by side, straight from where the terms lie.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "apps/blas/product.h"
#include "runtime/ops/gemm/small.h"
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
WIDEN_INLINE Real term(const Vector &vector, int64_t at) {
  Real value;
  memcpy(&value, static_cast<const char *>(vector.data) + at * vector.increment * sizeof(Real),
         sizeof(Real));
  return value;
}

// Adds the kChains blocks from `first` on to `total`. The last has `rest` terms.
template <int kChains, typename Real>
WIDEN_INLINE Real add_blocks(Real total, Vector x, Vector y, int64_t first, int64_t rest) {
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

template <typename Real>
WIDEN_INLINE Real add_terms(int32_t n, Vector x, Vector y) {
  Real total = 0;
  for (int32_t first = 0; first < n; first += kMostChains * kFloatBlock) {
    const int32_t last = std::min(n - first, kMostChains * kFloatBlock) - 1;
    const int32_t chains = last / kFloatBlock + 1, rest = last % kFloatBlock + 1;
    total = chains == 1   ? add_blocks<1>(total, x, y, first, rest)
            : chains == 2 ? add_blocks<2>(total, x, y, first, rest)
            : chains == 3 ? add_blocks<3>(total, x, y, first, rest)
                          : add_blocks<kMostChains>(total, x, y, first, rest);
  }
  return total;
}

// Clang clones no template.
WIDEN_WITH_FMA float add_floats(int32_t n, Vector x, Vector y) {
  return add_terms<float>(n, x, y);
}
WIDEN_WITH_FMA double add_doubles(int32_t n, Vector x, Vector y) {
  return add_terms<double>(n, x, y);
}

}  // namespace

template <typename Real>
Real short_dot(int32_t n, const Vector &x, const Vector &y) {
  const ContractFloatMode mode;
  if constexpr (std::is_same_v<Real, float>) {
    return add_floats(n, x, y);
  } else {
    return add_doubles(n, x, y);
  }
}
template float short_dot(int32_t, const Vector &, const Vector &);
template double short_dot(int32_t, const Vector &, const Vector &);

}  // namespace widen::blas
