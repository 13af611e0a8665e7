// Each step of the epilogue, on values worked out by hand that another order would change.
#include <algorithm>
#include <cmath>

#include "tests/support/support.h"

namespace widen::test {
namespace {

using Epilogue = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(Epilogue);

// A row of sums that are exactly `values`.
GemmProblem sums(widen_type type, const std::vector<double> &values,
                 widen_type out = WIDEN_NO_TYPE) {
  return product(tensor_of(type, {1, 1}, {1}),
                 tensor_of(type, {1, static_cast<int64_t>(values.size())}, values), out);
}

TEST_P(Epilogue, AnUnscaledIntegerSumNeverPassesThroughAFloat) {
  GemmProblem gemm = sums(WIDEN_I8, {1, 100, -100, 3});
  gemm.bias = tensor_of(WIDEN_I32, {4}, {0x1p24, INT32_MAX, INT32_MIN, INT32_MAX});
  gemm.c = tensor_of(WIDEN_I32, {1, 4}, {0, 0, 0, -10});
  EXPECT_TRUE(gives(gemm, {0x1p24 + 1, INT32_MAX, INT32_MIN, INT32_MAX - 7}));
}

TEST_P(Epilogue, AScaledIntegerSumIsRoundedToF32AfterItsBias) {
  GemmProblem gemm = sums(WIDEN_I8, {1, 1, 127}, WIDEN_F32);
  gemm.bias = tensor_of(WIDEN_I32, {3}, {0x1p24, 0x1p24 + 1, INT32_MAX});
  gemm.scale = 3;
  EXPECT_TRUE(gives(gemm, {0x3p24, 0x3p24 + 8, 0x3p31}));
}

TEST_P(Epilogue, AnIntegerCTakesOnlyBetaZeroOrOne) {
  GemmProblem gemm = sums(WIDEN_I8, {1});
  gemm.c = tensor_of(WIDEN_I32, {1, 1}, {4});
  gemm.beta = 0.5;
  widen_error error{};
  EXPECT_TRUE(refused(attempt(gemm, context(), error), error, WIDEN_INVALID_ARGUMENT, "beta"));
}

TEST_P(Epilogue, StepsAreNotFused) {
  constexpr double kRoot = 1 + 0x1p-12;  // its square is a tie, which rounds to 1 + 2^-11
  GemmProblem scaled = sums(WIDEN_F32, {kRoot});
  scaled.alpha = kRoot;
  scaled.bias = tensor_of(WIDEN_F32, {1}, {-1});
  EXPECT_TRUE(gives(scaled, {0x1p-11}));
  GemmProblem added = sums(WIDEN_F32, {-1});
  added.c = tensor_of(WIDEN_F32, {1, 1}, {kRoot});
  added.beta = kRoot;
  EXPECT_TRUE(gives(added, {0x1p-11}));
}

TEST_P(Epilogue, CIsAddedBeforeTheBias) {
  GemmProblem gemm = sums(WIDEN_F32, {1});
  gemm.c = tensor_of(WIDEN_F32, {1, 1}, {0x1p24});
  gemm.bias = tensor_of(WIDEN_F32, {1}, {-0x1p24});
  EXPECT_TRUE(gives(gemm, {0}));
}

TEST_P(Epilogue, ScalesApplyOneAfterAnother) {
  Random random(1);
  GemmProblem gemm = random_product(WIDEN_I8, WIDEN_I8, {9, 40, 1});
  gemm.out = Tensor(WIDEN_F32, {9, 40});
  gemm.a_scale = random_tensor(WIDEN_F32, {9}, random);
  gemm.b_scale = random_tensor(WIDEN_F32, {40}, random);
  gemm.scale = 0.1;
  gemm.alpha = 1.0 / 3;
  const std::vector<double> a = gemm.a.values();
  const std::vector<double> b = gemm.b.values();
  std::vector<double> wanted;
  for (size_t m = 0; m < a.size(); ++m) {
    for (size_t n = 0; n < b.size(); ++n) {
      auto value = static_cast<float>(a[m] * b[n] + 0);
      for (const double factor :
           {*gemm.scale, gemm.a_scale.values()[m], gemm.b_scale.values()[n], *gemm.alpha}) {
        value *= static_cast<float>(factor);
      }
      wanted.push_back(value);
    }
  }
  EXPECT_TRUE(gives(gemm, wanted));
}

TEST_P(Epilogue, ReluKeepsNanAndMakesZeroPositive) {
  GemmProblem gemm = sums(WIDEN_F32, {NAN, 0, 2, -0x1p-149, INFINITY});
  gemm.alpha = -1;
  EXPECT_TRUE(gives(gemm, {NAN, -0.0, -2, 0x1p-149, -INFINITY}));
  gemm.activation = WIDEN_ACTIVATION_RELU;
  EXPECT_TRUE(gives(gemm, {NAN, +0.0, +0.0, 0x1p-149, +0.0}));
}

TEST_P(Epilogue, TheClampFollowsTheActivationAndKeepsNan) {
  GemmProblem gemm = sums(WIDEN_F32, {-5, 7, NAN});
  gemm.activation = WIDEN_ACTIVATION_RELU;
  gemm.clamp_min = -3;
  gemm.clamp_max = -1;
  EXPECT_TRUE(gives(gemm, {-1, -1, NAN}));
}

TEST_P(Epilogue, RequantizingRoundsToEvenThenShiftsThenSaturates) {
  GemmProblem gemm = sums(WIDEN_I8, {1, 3, -1, -3, 127, -128, 57}, WIDEN_I8);
  gemm.scale = 2.5;
  gemm.out_zero = -20;
  EXPECT_TRUE(gives(gemm, {-18, -12, -22, -28, 127, -128, 122}));
  gemm.scale = INFINITY;
  gemm.b.assign({0, 1, -1, 0, 0, 0, 0});
  EXPECT_TRUE(gives(gemm, {-20, 127, -128, -20, -20, -20, -20}));
}

// Through f32, 1 + 2^-11 + 2^-30 would become a tie, and then 1.
TEST_P(Epilogue, AnF64SumIsNarrowedOnce) {
  EXPECT_TRUE(gives(sums(WIDEN_F64, {1 + 0x1p-11 + 0x1p-30}, WIDEN_F16), {1 + 0x1p-10}));
}

// The error is at most 3 u |x|, where u is the unit roundoff.
TEST_P(Epilogue, GeluKeepsItsErrorBound) {
  std::vector<double> points;
  for (int step = -4000; step <= 4000; ++step) points.push_back(step * 0.00999);
  for (int exponent = -100; exponent < 100; ++exponent) {
    points.insert(points.end(), {std::ldexp(1.1, exponent), std::ldexp(-1.7, exponent)});
  }
  for (const widen_type type : {WIDEN_F32, WIDEN_F64}) {
    GemmProblem gemm = sums(type, points);
    gemm.activation = WIDEN_ACTIVATION_GELU;
    const std::vector<double> inputs = gemm.b.values();
    const std::vector<double> outputs = run(gemm).values();
    long double worst = 0;
    for (size_t at = 0; at < inputs.size(); ++at) {
      const long double x = inputs[at];
      const long double exact = x / 2 * std::erfc(-x / std::sqrt(2.0L));
      ASSERT_TRUE(std::isfinite(outputs[at])) << x;
      if (x != 0) worst = std::max(worst, std::abs((outputs[at] - exact) / x));
    }
    EXPECT_LE(std::ldexp(worst, info(type).fraction_bits() + 1), 3) << info(type).name;
    EXPECT_TRUE(equals_reference(gemm));
    gemm.b.assign({INFINITY, -INFINITY, NAN});
    EXPECT_TRUE(gives(gemm, {INFINITY, -0.0, NAN}));
  }
}

}  // namespace
}  // namespace widen::test
