// Elementary functions of any f32 or f64, for widen.torch. They work in f64 and call no libm, but
// for its exact functions, so they have the same bits everywhere.
#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/python/core.h"
#include "apps/rotary/rotary.h"
#include "runtime/system/float_mode.h"

namespace widen::python {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// After the point, as far as the largest f64 needs them.
constexpr uint64_t kBitsOfTwoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08};

std::pair<double, double> cosine_and_sine(double angle) {
  if (std::fabs(angle) < 0x1p27) return rotary::cosine_and_sine(angle);
  if (!std::isfinite(angle)) return {kNan, kNan};
  // Payne and Hanek's reduction: the earlier bits of 2 / pi add only whole turns.
  int exponent = 0;
  const auto whole = static_cast<int64_t>(std::ldexp(std::frexp(angle, &exponent), 53));
  exponent -= 53;
  unsigned __int128 window = 0;
  for (int bit = std::max(exponent - 2, 0); bit < exponent + 126; ++bit)
    window = window << 1 | (kBitsOfTwoOverPi[bit / 64] >> (63 - bit % 64) & 1);
  const unsigned __int128 quarters = window * whole;  // with 126 bits after the point
  const double rest = std::ldexp(static_cast<double>(static_cast<__int128>(quarters << 2)), -128);
  auto [cosine, sine] = rotary::cosine_and_sine(rest * M_PI_2);
  for (auto turns = ((quarters >> 125) + 1) / 2; turns > 0; --turns)
    sine = std::exchange(cosine, -sine);
  return {cosine, sine};
}

double exponential(double x) {
  return std::isnan(x) ? x : rotary::exponential(std::clamp(x, -750.0, 750.0));
}

double logarithm(double x) {
  if (x > 0) return x == kInfinity ? x : rotary::logarithm(x);
  return x == 0 ? -kInfinity : kNan;
}

// Exact for powers of two.
double binary_logarithm(double x) {
  int exponent = 0;
  return std::frexp(x, &exponent) == 0.5 ? exponent - 1 : logarithm(x) / M_LN2;
}

// In these two, the rounding of u cancels.
double logarithm_of_one_plus(double x) {
  const double u = 1 + x;
  return u == 1 || u == kInfinity ? x : logarithm(u) * (x / (u - 1));
}
double exponential_less_one(double x) {
  const double u = exponential(x);
  if (u == 1) return x;
  return std::fabs(x) < 1 ? (u - 1) * (x / logarithm(u)) : u - 1;
}

// By a series whose terms have one sign.
double error_function(double x) {
  if (!(std::fabs(x) < 6)) return std::isnan(x) ? x : std::copysign(1.0, x);
  double sum = 1;
  double term = 1;
  for (int odd = 3; term > sum * 0x1p-54; odd += 2) sum += term *= 2 * x * x / odd;
  return std::clamp(x * (M_2_SQRTPI * sum * exponential(-x * x)), -1.0, 1.0);
}

// With the special values of C's pow. A whole power is multiplied out, so that exact ones stay so.
double power(double x, double y) {
  const double size = std::fabs(x);
  const bool is_whole = std::floor(y) == y;
  if (x < 0 && size != kInfinity && !is_whole) return kNan;
  double result = 1;
  if (is_whole && (std::fabs(y) <= 64 || size == 2) && std::fabs(y) < 1024) {
    double factor = size;
    for (auto bits = static_cast<int>(std::fabs(y)); bits != 0; bits /= 2, factor *= factor)
      result *= bits % 2 != 0 ? factor : 1;
    if (y < 0) result = 1 / result;
  } else if (size != 1) {
    result = exponential(y * logarithm(size));
  }
  return std::signbit(x) && std::fabs(std::fmod(y, 2)) == 1 ? -result : result;
}

using Function = double (*)(double, double);
#define WIDEN_OF_X(value) [](double x, double) { return value; }
constexpr std::pair<std::string_view, Function> kFunctions[] = {
    {"rsqrt", WIDEN_OF_X(1 / std::sqrt(x))},
    {"sqrt", WIDEN_OF_X(std::sqrt(x))},
    {"cos", WIDEN_OF_X(cosine_and_sine(x).first)},
    {"sin", WIDEN_OF_X(cosine_and_sine(x).second)},
    {"exp", WIDEN_OF_X(exponential(x))},
    {"expm1", WIDEN_OF_X(exponential_less_one(x))},
    {"log", WIDEN_OF_X(logarithm(x))},
    {"log2", WIDEN_OF_X(binary_logarithm(x))},
    {"log10", WIDEN_OF_X(logarithm(x) / M_LN10)},
    {"log1p", WIDEN_OF_X(logarithm_of_one_plus(x))},
    {"erf", WIDEN_OF_X(error_function(x))},
    {"pow", power}};
#undef WIDEN_OF_X

template <typename Real>
void apply(Function function, const Operand &x, const Operand &y, const Operand &out) {
  int64_t count = 1;
  for (int axis = 0; axis < out.tensor.rank; ++axis) count *= out.shape[axis];
  const auto values = [](const Operand &each) { return static_cast<Real *>(each.tensor.data); };
  const Unlocked unlocked;
  const ContractFloatMode mode;
  for (int64_t at = 0; at < count; ++at)
    values(out)[at] = static_cast<Real>(function(values(x)[at], values(y)[at]));
}

bool is_dense_like(const Operand &it, const Operand &other) {
  if (it.tensor.type != other.tensor.type || it.tensor.rank != other.tensor.rank) return false;
  int64_t step = 1;
  bool is_dense = true;
  for (int axis = it.tensor.rank - 1; axis >= 0; step *= it.shape[axis--]) {
    if (it.shape[axis] != other.shape[axis]) return false;
    is_dense = is_dense && (it.shape[axis] == 1 || it.strides[axis] == step);
  }
  return is_dense || step == 0;
}

}  // namespace

void elementary(const nb::str &name, nb::handle first, nb::handle second, nb::handle result) {
  const auto *found = std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                   [&](const auto &each) { return each.first == text_of(name); });
  Operand x;
  Operand y;
  Operand out;
  if (found == std::end(kFunctions) || !x.read(first) || !y.read(second) || !out.read(result) ||
      !is_dense_like(x, out) || !is_dense_like(y, out) || !is_dense_like(out, out) ||
      (out.tensor.type != WIDEN_F32 && out.tensor.type != WIDEN_F64)) {
    throw nb::type_error("an elementary function takes dense f32 or f64 of one shape");
  }
  (out.tensor.type == WIDEN_F32 ? apply<float> : apply<double>)(found->second, x, y, out);
}

}  // namespace widen::python
