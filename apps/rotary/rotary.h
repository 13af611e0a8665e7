// The angles of a rotary position embedding. No libm is called, since its results differ between
// machines.
#pragma once

#include <cstdint>
#include <utility>

namespace rotary {

// These are within a few units of the last place. x is positive and finite.
double logarithm(double x);
double exponential(double x);
std::pair<double, double> cosine_and_sine(double angle);

// The angle by which a pair turns for each position: base^(-pair / pairs).
inline double frequency(double base, int64_t pair, int64_t pairs) {
  return exponential(-(logarithm(base) / static_cast<double>(pairs) * static_cast<double>(pair)));
}

// Pair i is x[i * kStep] and the element `apart` after it. `by` has each pair's cosine and sine.
template <int kStep>
void turn(float *x, int64_t apart, const float *by, int64_t pairs) {
  float *__restrict firsts = x;
  float *__restrict seconds = x + apart;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const float first = firsts[pair * kStep];
    const float second = seconds[pair * kStep];
    firsts[pair * kStep] = first * by[2 * pair] - second * by[2 * pair + 1];
    seconds[pair * kStep] = first * by[2 * pair + 1] + second * by[2 * pair];
  }
}

}  // namespace rotary
