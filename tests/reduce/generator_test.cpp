// Reductions outside the catalogue, and the Generator as a Halide user calls it.
#include <regex>

#include "Halide.h"
#include "generators/compiler/jit.h"
#include "generators/compiler/pipelines.h"
#include "generators/formats/conversions.h"
#include "generators/ops/spec_parser.h"
#include "runtime/tables/reduce_variants.h"
#include "tests/support/reductions.h"

namespace widen::test {
namespace {

using SpecText = testing::TestWithParam<const char *>;
std::string name_of(const testing::TestParamInfo<const char *> &each) {
  return test_name(each.param);
}

using OtherSpec = SpecText;

// Together with the catalogue, these reach every input type's keys, lanes and widening.
INSTANTIATE_TEST_SUITE_P(
    , OtherSpec,
    testing::Values("reduce op=sum in=e4m3 out=e5m2", "reduce op=sum in=i16 acc=f32 out=i32",
                    "reduce op=sum in=f16 acc=f64 out=bf16",
                    "reduce op=sumsq in=u8 acc=i32 out=i16", "reduce op=sumsq in=i16",
                    "reduce op=sumsq in=i32", "reduce op=sumsq in=tf32", "reduce op=prod in=i8",
                    "reduce op=mean in=e5m2 out=u8", "reduce op=max in=e4m3 out=f64",
                    "reduce op=min in=tf32", "reduce op=min in=e5m2",
                    "reduce op=max in=f16 out=bf16", "reduce op=argmin in=e4m3",
                    "reduce op=argmax in=tf32 out=i32", "reduce op=argmin in=u8 out=u8",
                    "reduce op=argmin in=i16", "reduce op=argmax in=i32",
                    "reduce op=cumsum in=f16 out=bf16", "reduce op=cumsum in=u8 acc=i32"),
    name_of);

TEST_P(OtherSpec, EqualsTheReference) {
  const Library library = jit_library(parse_spec(GetParam()));
  Options options;
  options.cases = 2 * kLargeEvery;
  report_crashes();
  for (const Verdict &verdict : verify_kernel(*library.kernels, options)) {
    EXPECT_NE(verdict.outcome, Verdict::kFailed) << verdict.detail;
  }
}

// Halide has more than once transposed these loads into gathers of single bytes.
TEST(ReduceCode, BytesAreSquaredInVectors) {
  for (const widen_target target : {WIDEN_TARGET_X86_AVX2, WIDEN_TARGET_X86_AVX512}) {
    for (const int variant : {kAlong, kWide}) {
      const std::string assembly =
          pipeline_assembly({parse_spec("reduce op=sumsq in=i8"), target, variant});
      EXPECT_NE(assembly.find("vpmaddwd"), std::string::npos);
      EXPECT_EQ(assembly.find("vpinsrb"), std::string::npos);
    }
  }
}

// Halide hands these to LLVM one lane at a time.
TEST(ReduceCode, NarrowSquaresAreFusedInVectors) {
  const auto count = [](const char *spec, widen_target target, const std::string &pattern) {
    const std::string assembly = pipeline_assembly({parse_spec(spec), target, kAlong});
    const std::regex instruction(pattern);
    return std::distance(std::sregex_iterator(assembly.begin(), assembly.end(), instruction), {});
  };
  EXPECT_GE(count("reduce op=sumsq in=bf16", WIDEN_TARGET_X86_AVX512, "vfmadd...ps.*zmm"), 16);
  EXPECT_GE(count("reduce op=sumsq in=f16", WIDEN_TARGET_X86_AVX2, "vfmadd...ps.*ymm"), 32);
  EXPECT_GE(count("reduce op=sumsq in=e4m3 acc=f64", WIDEN_TARGET_X86_AVX2, "vfmadd...pd.*ymm"),
            64);
  EXPECT_GE(count("reduce op=sumsq in=bf16", WIDEN_TARGET_ARM_NEON, "fmla.*4s"), 64);
}

using StandAlone = SpecText;

INSTANTIATE_TEST_SUITE_P(, StandAlone,
                         testing::Values("reduce op=sumsq in=f32",
                                         "reduce op=mean in=bf16 out=bf16",
                                         "reduce op=argmin in=f16", "reduce op=cumsum in=f32"),
                         name_of);

Halide::Buffer<> buffer_of(const Tensor &tensor) {
  const std::vector<int> extents(tensor.shape().rbegin(), tensor.shape().rend());
  return Halide::Buffer<>(storage_type(tensor.type()), tensor.c_tensor().data, extents);
}

TEST_P(StandAlone, OnePipelineEqualsTheReference) {
  if (best_available_target() == WIDEN_TARGET_REFERENCE)
    GTEST_SKIP() << "no instruction set runs here";
  const Spec spec = parse_spec(GetParam());
  const Halide::Callable pipeline = Halide::create_callable_from_generator(
      Halide::get_host_target(), "reduce", {{"spec", GetParam()}});
  Random random(1);
  for (const int64_t length : {0, 1, 15, 256, 4097, 70001}) {
    if (length == 0 && (selects(spec.op) || spec.op == WIDEN_REDUCE_CUMSUM)) continue;
    const Tensor in = random_tensor(spec.in, {3, length}, random);
    const ReduceProblem problem = reduction(spec.op, in, {1}, spec.out);
    const Judge judge(problem);
    ASSERT_EQ(pipeline(buffer_of(in), buffer_of(problem.out)), 0);
    EXPECT_EQ(difference(problem.out, judge.expected()), "") << length;
  }
}

}  // namespace
}  // namespace widen::test
