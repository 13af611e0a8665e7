// The multiply-accumulate is fused because it says so, whatever its operands are made of.
#include <cmath>

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/ops/spec_parser.h"
#include "runtime/reference/fma.h"
#include "schedules/cpu/instructions.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

enum Scaling { kNone, kInline, kStaged };

void expect_fused(Scaling scaling, int unrolled) try {
  constexpr int kDepth = kFloatBlock;
  constexpr int kColumns = 64;
  const float scale = scaling == kNone ? 1 : 0.7F;
  Random random(1);
  const Tensor a = random_tensor(WIDEN_F32, {kDepth}, random);
  const Tensor b = random_tensor(WIDEN_F32, {kDepth, kColumns}, random);
  Halide::Buffer<float> row(static_cast<float *>(a.c_tensor().data), kDepth);
  Halide::Buffer<float> codes(static_cast<float *>(b.c_tensor().data), kColumns, kDepth);
  const Halide::Var n;
  Products products(parse_spec("gemm a=f32 b=f32"), kDepth, 1, 0);
  products.at = {n};
  products.a = [&](const Term &term) { return row(term.step); };
  Halide::Func scaled;
  const Halide::Var k;
  scaled(n, k) = codes(n, k) * scale;
  products.b = [&](const Term &term) { return scaled(n, term.step); };
  BlockSums blocks = multiply_accumulate(products);
  const Halide::RDom &terms = blocks.terms[0];
  Halide::Stage adding = blocks.sums.compute_root().update().reorder(n, terms.x).vectorize(n, 8);
  if (unrolled > 1) adding.unroll(terms.y, unrolled);
  if (scaling == kStaged) scaled.compute_at(blocks.sums, terms.x).vectorize(n, 8);
  Halide::Pipeline pipeline(add_blocks(products, blocks).total);
  select_instructions(pipeline, machines().front());
  const Halide::Buffer<float> got = pipeline.realize({kColumns});
  for (int column = 0; column < kColumns; ++column) {
    float sum = 0;
    for (int at = 0; at < kDepth; ++at) sum = std::fma(row(at), codes(column, at) * scale, sum);
    EXPECT_EQ(got(column), sum) << "column " << column;
  }
} catch (const Halide::Error &error) {
  FAIL() << error.what();
}

TEST(Fma, AnOperandMayEndInAMultiply) {
  expect_fused(kInline, 1);
  expect_fused(kStaged, 1);
}

TEST(Fma, StepsMayBeUnrolled) {
  expect_fused(kNone, 4);
  expect_fused(kInline, 4);
}

#if defined(__x86_64__)
template <typename Wide, typename Bits, typename Float>
int wrong_fmas(widen_type type) {
  Random random(1);
  int wrong = 0;
  for (const Values values : {Values::kOrdinary, Values::kTiny, Values::kAnyBits}) {
    const std::vector<double> drawn = random_tensor(type, {30'000}, random, values).values();
    for (size_t at = 2; at < drawn.size(); ++at) {
      const auto a = static_cast<Float>(drawn[at - 2]);
      // Such a b leaves ties, which a tiny c must break.
      const auto b = static_cast<Float>(at % 2 == 0 ? drawn[at - 1] : 1.5);
      for (const double c : {drawn[at], drawn[at] * 0x1p-120, -1.0 * a * b}) {
        const Float got = reference::fma_through<Wide, Bits>(a, b, static_cast<Float>(c));
        const Float right = std::fma(a, b, static_cast<Float>(c));
        const bool same = got == right && std::signbit(got) == std::signbit(right);
        wrong += same || (std::isnan(got) && std::isnan(right)) ? 0 : 1;
      }
    }
  }
  return wrong;
}

TEST(Fma, TheReferencesOwnForWindowsRoundsOnce) {
  EXPECT_EQ((wrong_fmas<double, uint64_t, float>(WIDEN_F32)), 0);
  EXPECT_EQ((wrong_fmas<__float128, unsigned __int128, double>(WIDEN_F64)), 0);
}
#endif

}  // namespace
}  // namespace widen::test
