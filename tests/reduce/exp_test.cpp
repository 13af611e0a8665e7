// The contract's exp: its error, and that Halide's form has the reference's bits.
#include "generators/formats/exp.h"

#include <cstdlib>
#include <numeric>

#include "runtime/reference/exp.h"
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
  }
  const float edges[] = {0,    -0.0F,     INFINITY,  -INFINITY, NAN,
                         -104, -103.972F, -87.3366F, 88.7228F,  88.7229F};
  std::copy(std::begin(edges), std::end(edges), piece.data());
  check(piece);
}

// In units of the last place of the right result.
double error_of_exp(float x) {
  const float got = reference::exp(x);
  const double right = std::exp(static_cast<double>(x));
  if (std::isnan(x)) return std::isnan(got) ? 0 : INFINITY;
  const auto capped = [](double value) { return std::min(value, 0x1p128); };
  const int binade = std::clamp(std::ilogb(right), -126, 127);
  return std::ldexp(std::fabs(capped(got) - capped(right)), 23 - binade);
}

TEST(Exp, IsWithinTwoUlp) {
  double worst = 0;
  for_pieces_of_f32([&](const Halide::Buffer<float> &piece) {
    for (int at = 0; at < kPiece; ++at) worst = std::max(worst, error_of_exp(piece.data()[at]));
  });
  printf("the worst error is %.3f ulp\n", worst);
  EXPECT_LT(worst, 2);
  EXPECT_EQ(reference::exp(0), 1);
  EXPECT_FALSE(std::signbit(reference::exp(-INFINITY)));
}

bool has_same_bits(float first, float second) {
  return std::isnan(first) ? std::isnan(second)
                           : first == second && std::signbit(first) == std::signbit(second);
}

TEST(Exp, HalidesExpAndSiluHaveTheReferencesBits) {
  const Halide::ImageParam in(Halide::Float(32), 1);
  const Halide::Var at;
  Halide::Func both;
  both(at) = {exp_of_negative(in(at)), silu(in(at))};
  both.vectorize(at, 8);
  int64_t wrong = 0;
  for_pieces_of_f32([&](const Halide::Buffer<float> &piece) {
    Halide::ImageParam(in).set(piece);
    const Halide::Realization got = both.realize({kPiece});
    const float *exps = got[0].as<float>().data();
    const float *silus = got[1].as<float>().data();
    const float *x = piece.data();
    for (int each = 0; each < kPiece; ++each) {
      wrong += x[each] > 0 || has_same_bits(exps[each], reference::exp(x[each])) ? 0 : 1;
      wrong += has_same_bits(silus[each], reference::silu(x[each])) ? 0 : 1;
    }
  });
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace widen::test
