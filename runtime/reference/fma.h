// a * b + c, rounded once.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace widen::reference {

// Wide holds the product exactly. The sum is rounded to odd there, so that narrowing it is the only
// rounding that counts.
template <typename Wide, typename Bits, typename Float>
Float fma_through(Float a, Float b, Float c) {
  const Wide product = static_cast<Wide>(a) * b;
  Wide sum = product + c;
  const Wide from_c = sum - product;
  const Wide lost = (product - (sum - from_c)) + (c - from_c);
  if (lost < 0 || lost > 0) {
    Bits bits;
    memcpy(&bits, &sum, sizeof(bits));
    bits = (bits - ((lost < 0) != (sum < 0) ? 1 : 0)) | 1;
    memcpy(&sum, &bits, sizeof(bits));
  }
  return static_cast<Float>(sum);
}

#if defined(_WIN32) && defined(__x86_64__)
// MinGW's own rounds more than once.
inline float fma(float a, float b, float c) {
  return fma_through<double, uint64_t>(a, b, c);
}
inline double fma(double a, double b, double c) {
  return fma_through<__float128, unsigned __int128>(a, b, c);
}
#else
using std::fma;
#endif

}  // namespace widen::reference
