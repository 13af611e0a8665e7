#include "apps/rotary/rotary.h"

// Its rounding and scaling functions are exact, and so the same everywhere.
#include <cmath>

namespace rotary {

constexpr double kLn2 = 0x1.62e42fefa39efp-1;

// 2 atanh((x - 1) / (x + 1)), once x is brought near 1.
double logarithm(double x) {
  int halvings = 0;
  x = std::frexp(x, &halvings);
  if (x <= 0.7) {
    x *= 2;
    --halvings;
  }
  const double t = (x - 1) / (x + 1);
  double sum = 0;
  for (int odd = 25; odd > 0; odd -= 2) sum = sum * t * t + 1.0 / odd;
  return halvings * kLn2 + 2 * t * sum;
}

double exponential(double x) {
  const double halvings = std::floor(-x / kLn2 + 0.5);
  const double rest = halvings * kLn2 + x;
  double sum = 1;
  for (int power = 16; power > 0; --power) sum = 1 + sum * rest / power;
  return std::ldexp(sum, -static_cast<int>(halvings));
}

std::pair<double, double> cosine_and_sine(double angle) {
  // Pi / 2 in three parts, of which the first two have exact multiples up to 2^27.
  constexpr double kQuarter[] = {0x1.921fb5p+0, 0x1.110b46p-26, 0x1.1a62633145c07p-54};
  const double quarters = std::floor(angle / (kQuarter[0] + kQuarter[1]) + 0.5);
  for (const double part : kQuarter) angle -= quarters * part;
  double cosine = 1;
  double sine = 1;
  for (int power = 18; power > 0; power -= 2) {
    cosine = 1 - cosine * (angle * angle / (power * (power - 1)));
    sine = 1 - sine * (angle * angle / (power * (power + 1)));
  }
  sine *= angle;
  const double quadrant = quarters - 4 * std::floor(quarters / 4);
  if (quadrant == 1 || quadrant == 3) sine = std::exchange(cosine, -sine);
  return quadrant < 2 ? std::pair{cosine, sine} : std::pair{-cosine, -sine};
}

}  // namespace rotary
