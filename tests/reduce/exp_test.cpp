// The contract's exp and the activations built on it: their errors, and that Halide's forms have
// the reference's bits.
#include "generators/formats/exp.h"

#include <cstdlib>
#include <numeric>

#include "generators/formats/tanh.h"
#include "runtime/reference/activation.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

constexpr int kPiece = 1 << 18;

// Every f32 if WIDEN_TEST_EVERY_F32 is set, which takes minutes; else the edges and a seeded
// sample.
template <typename Check>
void for_pieces_of_f32(const Check &check) {
  Halide::Buffer<float> piece(kPiece);
  auto *bits = reinterpret_cast<uint32_t *>(piece.data());
  if (getenv("WIDEN_TEST_EVERY_F32") != nullptr) {
    for (uint64_t first = 0; first >> 32 == 0; first += kPiece) {
      std::iota(bits, bits + kPiece, static_cast<uint32_t>(first));
      check(piece);
    }
    return;
  }
  Random random(1);
  for (int at = 0; at < kPiece; ++at) {
    bits[at] = static_cast<uint32_t>(random.bits());
    if (at % 4 != 0)
      piece(at) = static_cast<float>(random.between(-105'000'000, 90'000'000) * 1e-6);
    if (at % 4 == 1) piece(at) /= 32;
  }
  const float edges[] = {0,         -0.0F,     INFINITY, -INFINITY, NAN, -104,
                         -103.972F, -87.3366F, 88.7228F, 88.7229F,  89,  0.625F,
                         -1e30F,    1e30F,     1e-30F,   1e-44F};
  std::copy(std::begin(edges), std::end(edges), piece.data());
  check(piece);
}

// The unit is by default the last place of the right result.
template <typename Right>
double worst_error(float (*function)(float), const Right &right_at,
                   double (*unit)(float) = nullptr) {
  double worst = 0;
  for_pieces_of_f32([&](const Halide::Buffer<float> &piece) {
    for (int at = 0; at < kPiece; ++at) {
      const float x = piece.data()[at];
      const double got = std::min<double>(function(x), 0x1p128);
      const double right = std::min(right_at(static_cast<double>(x)), 0x1p128);
      ASSERT_EQ(std::isnan(got), std::isnan(x)) << x;
      if (!std::isfinite(x)) continue;
      const double place = std::ldexp(1, std::clamp(std::ilogb(right), -126, 127) - 23);
      worst = std::max(worst, std::fabs(got - right) / (unit != nullptr ? unit(x) : place));
    }
  });
  printf("the worst error is %.3f\n", worst);
  return worst;
}

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}
double u_of_magnitude(float x) {
  return std::max(0x1p-24 * std::fabs(x), 0x1p-149);
}

TEST(Exp, IsWithinTwoUlp) {
  EXPECT_LT(worst_error(reference::exp, [](double x) { return std::exp(x); }), 2);
  EXPECT_EQ(reference::exp(0), 1);
  EXPECT_FALSE(std::signbit(reference::exp(-INFINITY)));
}

TEST(Exp, TanhIsWithinTwoUlpAndSigmoidWithinThree) {
  EXPECT_LT(worst_error(reference::tanh, [](double x) { return std::tanh(x); }), 2);
  EXPECT_LT(worst_error(reference::sigmoid, logistic), 3);
}

TEST(Exp, SiluAndGeluTanhAreWithinThreeRoundoffsOfTheArgument) {
  const auto silu = [](double x) { return x * logistic(x); };
  const auto gelu_tanh = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  };
  EXPECT_LT(worst_error(reference::silu, silu, u_of_magnitude), 3);
  EXPECT_LT(worst_error(reference::gelu_tanh, gelu_tanh, u_of_magnitude), 3);
}

bool has_same_bits(float first, float second) {
  return std::isnan(first) ? std::isnan(second)
                           : first == second && std::signbit(first) == std::signbit(second);
}

TEST(Exp, HalidesFormsHaveTheReferencesBits) {
  const Halide::ImageParam in(Halide::Float(32), 1);
  const Halide::Var at;
  const Halide::Expr x = in(at);
  const auto negative = [](float value) { return reference::exp(-std::fabs(value)); };
  const std::pair<Halide::Expr, float (*)(float)> forms[] = {
      {exp_of_negative(Halide::reinterpret<float>(Halide::reinterpret<int>(x) | INT32_MIN)),
       negative},
      {exponential(x), reference::exp},
      {sigmoid(x), reference::sigmoid},
      {silu(x), reference::silu},
      {hyperbolic_tangent(x), reference::tanh},
      {gelu_tanh(x), reference::gelu_tanh}};
  for (const auto &form : forms) {
    Halide::Func vectors;
    vectors(at) = form.first;
    vectors.vectorize(at, 8);
    int64_t wrong = 0;
    for_pieces_of_f32([&](const Halide::Buffer<float> &piece) {
      Halide::ImageParam(in).set(piece);
      const Halide::Buffer<float> got = vectors.realize({kPiece});
      for (int each = 0; each < kPiece; ++each)
        wrong += has_same_bits(got.data()[each], form.second(piece.data()[each])) ? 0 : 1;
    });
    EXPECT_EQ(wrong, 0) << "form " << &form - forms;
  }
}

}  // namespace
}  // namespace widen::test
