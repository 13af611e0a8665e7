#include <stdexcept>

#include "generators/ops/spec_parser.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

std::string canonical(const std::string &text) {
  try {
    return spec_text(parse_spec(text)).c_str();
  } catch (const std::invalid_argument &error) {
    return std::string("refused: ") + error.what();
  }
}

bool serves(const std::string &kernel, const std::string &call) {
  return covers(parse_spec("gemm " + kernel), parse_spec("gemm " + call));
}

TEST(Type, SizesAndOffsetsCountWholeRecords) {
  EXPECT_EQ(storage_bytes(WIDEN_TF32, 3), 12);
  EXPECT_EQ(storage_bytes(WIDEN_I16, -5), -10);
  TypeInfo nibbles = info(WIDEN_U8);
  nibbles.record_elements = 32;
  nibbles.storage_bits = 18 * 8;
  EXPECT_EQ(nibbles.storage_bytes(4096), 2304);
  EXPECT_EQ(nibbles.storage_bytes(-64), -36);
}

TEST(Spec, KeyOrderIsFreeAndPrintingIsCanonical) {
  EXPECT_EQ(canonical(" gemm  b=f16\tacc=f32 a=f16 "), "gemm a=f16 b=f16 out=f32");
  EXPECT_EQ(canonical("gemm activation=relu alpha=yes clamp=no k=7 order=fixed b=i8 a=f16 acc=f64"),
            "gemm a=f16 b=i8 acc=f64 out=f64 k=7 alpha activation=relu");
  EXPECT_EQ(canonical("cast out=e4m3 in=i64"), "cast in=i64 out=e4m3");
}

TEST(Spec, EveryCatalogueSpecIsReadBackFromItsText) {
  for (int index = 0; index < kCatalogue.count; ++index) {
    const Spec &spec = kCatalogue.kernels[index].spec;
    const Spec parsed = parse_spec(spec_text(spec).c_str());
    for (const SpecKey &key : spec_keys()) {
      EXPECT_EQ(parsed.*key.field, spec.*key.field) << key.name << ": " << spec_text(spec).c_str();
    }
  }
}

TEST(Spec, TheDefaultAccumulatorFollowsTheOperands) {
  EXPECT_EQ(parse_spec("gemm a=i8 b=f64").acc, WIDEN_F64);
  EXPECT_EQ(parse_spec("gemm a=i16 b=e5m2").acc, WIDEN_F32);
  EXPECT_EQ(parse_spec("gemm a=u8 b=i16").acc, WIDEN_I64);
  EXPECT_EQ(parse_spec("gemm a=u8 b=i8").acc, WIDEN_I32);
}

TEST(Spec, NonsenseIsRefusedWithWhatWouldDo) {
  for (const auto &[text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "use one of gemm, cast"},
           {"gemm a=f16", "b has no type"},
           {"gemm a=f16 b=f17", "unknown type 'f17'; use one of f64, f32"},
           {"gemm a=f16 b=f16 threads=2", "unknown gemm key 'threads'"},
           {"gemm a=f16 b=f16 a=f16", "'a' is given twice"},
           {"gemm a=i32 b=i8",
            "operands can be f64, f32, f16, bf16, tf32, e4m3, e5m2, i8, u8, i16"},
           {"gemm a=f16 b=f16 acc=f16", "these can: f64, f32"},
           {"gemm a=f64 b=f16 acc=f32", "these can: f64"},
           {"gemm a=f16 b=i8 acc=i32", "these can: f64, f32"},
           {"gemm a=f16 b=i8 a-zero", "zero points belong to the integer types"},
           {"gemm a=i8 b=i8 out=f32 out-zero", "zero points belong to the integer types"},
           {"gemm a=i8 b=i8 b-scale=i8", "cannot be i8"},
           {"gemm a=f32 b=f32 m=0", "from 1 to 2147483647"},
           {"gemm a=f32 b=f32 n=2147483648", "from 1 to 2147483647"},
           {"gemm a=f32 b=f32 k=8x", "from 1 to 2147483647"},
           {"gemm a=f32 b=f32 order=fast", "use one of fixed, any"},
           {"gemm a=f32 b=f32 alpha=2", "use one of no, yes"},
           {"cast in=f32", "both in and out"},
           {"cast in=f32 out=f16 a=f32", "unknown cast key 'a'"}}) {
    EXPECT_TRUE(contains(canonical(text), "refused: ")) << text;
    EXPECT_TRUE(contains(canonical(text), cause)) << text;
  }
}

TEST(Spec, AKernelServesCallsThatSkipItsStepsButNotItsPath) {
  EXPECT_TRUE(serves("a=f32 b=f32 alpha bias=f32", "a=f32 b=f32 m=3 bias=f32"));
  EXPECT_FALSE(serves("a=f32 b=f32", "a=f32 b=f32 bias=f32"));
  EXPECT_FALSE(serves("a=f32 b=f32 bias=f16", "a=f32 b=f32 bias=f32"));
  EXPECT_FALSE(serves("a=f32 b=f32 m=4", "a=f32 b=f32 m=3"));
  EXPECT_FALSE(serves("a=f32 b=f32 activation=relu", "a=f32 b=f32"));
  EXPECT_TRUE(serves("a=f32 b=f32 activation=any", "a=f32 b=f32 activation=gelu"));
  EXPECT_FALSE(serves("a=i8 b=i8 scale", "a=i8 b=i8")) << "the sum would pass through a float";
}

TEST(Spec, TargetListsExpandInTableOrder) {
  using List = std::vector<widen_target>;
  EXPECT_EQ(parse_targets("arm,x86-avx2,arm-neon"),
            (List{WIDEN_TARGET_X86_AVX2, WIDEN_TARGET_ARM_NEON, WIDEN_TARGET_ARM_NEON_DOT,
                  WIDEN_TARGET_ARM_NEON_I8MM}));
  EXPECT_EQ(parse_targets("host"), List{best_available_target()});
  EXPECT_THROW(parse_targets("x86,"), std::invalid_argument);
}

}  // namespace
}  // namespace widen::test
