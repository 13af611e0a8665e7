// Weights that no cache holds take loops of their own, which drawn problems are too small to reach.
#include <tuple>

#include "generators/ops/spec_parser.h"
#include "runtime/tables/gemm_variants.h"
#include "tests/generator/instruction_sets.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

class LargeWeights : public testing::TestWithParam<std::tuple<const char *, widen_target>> {};

// An instruction set that the host lacks is modelled.
TEST_P(LargeWeights, AFewRowsEqualTheReference) {
  if (!is_available(WIDEN_TARGET_X86_AVX2)) GTEST_SKIP() << "only x86 has such loops";
  const auto [text, code] = GetParam();
  const Spec spec = parse_spec(text);
  const Library library = library_for(spec, code);
  const int64_t k = 4204;
  const int64_t n = kCachedWeightBytes / info(spec.b).bytes() / k + 70;
  for (const int64_t m : {3, 8}) {
    if (spec.m != 0 && spec.m != m) continue;
    GemmProblem gemm = random_product(spec.a, spec.b, {m, n, k});
    gemm.packs_b = true;
    Random random(1);
    if (spec.a_zero != 0) gemm.a_zero = random_tensor(spec.a, {m}, random);
    if (spec.b_zero != 0) gemm.b_zero = random_tensor(spec.b, {n}, random);
    EXPECT_EQ(Judge(gemm).fault(library, make_context(runs_on(code))), "");
  }
}

INSTANTIATE_TEST_SUITE_P(
    , LargeWeights,
    testing::Combine(testing::Values("gemm a=f32 b=f32 m=3", "gemm a=f64 b=f64",
                                     "gemm a=bf16 b=bf16", "gemm a=u8 b=i8 a-zero b-zero"),
                     testing::Values(WIDEN_TARGET_X86_AVX2, WIDEN_TARGET_X86_AVX512_DOT)),
    [](const auto &each) {
      return test_name(std::string(std::get<0>(each.param)) + " on " +
                       target_info(std::get<1>(each.param)).name);
    });

}  // namespace
}  // namespace widen::test
