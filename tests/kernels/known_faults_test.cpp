// Faults that GEMM libraries have shipped, each with a small input and the right value.
#include <cmath>

#include "tests/support/support.h"

namespace widen::test {
namespace {

using KnownFault = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(KnownFault);

struct Constant {
  widen_type type;
  double value;
};

GemmProblem uniform(Extents size, Constant a, Constant b, widen_type out = WIDEN_NO_TYPE) {
  return product(tensor_of(a.type, {size.m, size.k}, {a.value}),
                 tensor_of(b.type, {size.k, size.n}, {b.value}), out);
}

TEST_P(KnownFault, ProductFormedInTheInputType) {
  EXPECT_TRUE(gives(uniform({4, 4, 2}, {WIDEN_F16, 600}, {WIDEN_F16, 500}), {600000}));
  EXPECT_TRUE(
      gives(product(tensor_of(WIDEN_F16, {1, 2}, {600}), tensor_of(WIDEN_F16, {2, 1}, {500, -499})),
            {600}));
}

TEST_P(KnownFault, ProductRounded) {
  const Constant value = {WIDEN_F16, 1 + 0x1p-10};
  EXPECT_TRUE(gives(uniform({1, 1, 1}, value, value), {1 + 0x1p-9 + 0x1p-20}));
}

// e4m3 and f16 may be decoded with a product. If its factor moves to A, then A overflows.
TEST_P(KnownFault, DecodingMergedWithTheProduct) {
  for (const widen_type type : {WIDEN_E4M3, WIDEN_F16}) {
    for (const int64_t m : {1, 7}) {
      GemmProblem gemm = uniform({m, 64, 2}, {WIDEN_F32, 0x1p126}, {type, 0.25});
      gemm.packs_b = true;
      EXPECT_TRUE(gives(gemm, {0x1p125}));
      gemm = random_product(WIDEN_F32, type, {m, 64, 9});
      gemm.packs_b = true;
      EXPECT_TRUE(equals_reference(gemm));
    }
  }
}

TEST_P(KnownFault, OnlyOneOperandCast) {
  GemmProblem gemm = product(tensor_of(WIDEN_BF16, {7, 8, 9}, {1 + 0x1p-7}),
                             tensor_of(WIDEN_BF16, {7, 9, 8}, {1 + 0x1p-7}));
  gemm.batch_reduce = true;
  gemm.out = Tensor(WIDEN_F32, {8, 8});
  EXPECT_TRUE(gives(gemm, {63.98822021484375}));
}

TEST_P(KnownFault, ByteResultForByteInput) {
  EXPECT_TRUE(gives(uniform({2, 2, 8}, {WIDEN_I8, 100}, {WIDEN_I8, 90}), {72000}));
}

TEST_P(KnownFault, PairSumsSaturateIn16Bits) {
  EXPECT_TRUE(gives(uniform({4, 4, 64}, {WIDEN_U8, 250}, {WIDEN_I8, 120}), {1920000}));
}

TEST_P(KnownFault, PairSumsWrap) {
  EXPECT_TRUE(gives(uniform({4, 4, 32}, {WIDEN_I8, -128}, {WIDEN_I8, -128}), {524288}));
  EXPECT_TRUE(gives(uniform({4, 4, 32}, {WIDEN_I16, -32768}, {WIDEN_I16, -32768}), {0x1p35}));
}

// At the limit, an offset operand and its correction are also at their largest.
TEST_P(KnownFault, AccumulatorOverflows) {
  const auto check = [](int64_t longest, Constant a, Constant b) {
    for (const int64_t m : {1, 9}) {
      EXPECT_TRUE(gives(uniform({m, 2, longest}, a, b), {longest * a.value * b.value}));
    }
    const GemmProblem too_long = uniform({1, 1, longest + 1}, a, b);
    widen_error error{};
    EXPECT_TRUE(refused(attempt(too_long, context(), error), error, WIDEN_COULD_OVERFLOW, "i64"));
  };
  check(65793, {WIDEN_U8, 255}, {WIDEN_I8, -128});
  check(131071, {WIDEN_I8, -128}, {WIDEN_I8, -128});
  check(131071, {WIDEN_I8, 127}, {WIDEN_I8, -128});
  check(33025, {WIDEN_U8, 255}, {WIDEN_U8, 255});
}

TEST_P(KnownFault, AccumulatorOverflowsUnlessItIsI64) {
  GemmProblem gemm = uniform({1, 1, 33026}, {WIDEN_U8, 255}, {WIDEN_U8, 255}, WIDEN_I64);
  gemm.accumulator = WIDEN_I64;
  EXPECT_TRUE(gives(gemm, {2147515650}));
}

TEST_P(KnownFault, ZeroPointsIgnored) {
  GemmProblem gemm = product(
      tensor_of(WIDEN_U8, {2, 5}, {200, 201, 202, 203, 204, 201, 202, 203, 204, 205}),
      tensor_of(WIDEN_I8, {5, 3},
                {-100, -90, -80, -99, -89, -79, -98, -88, -78, -97, -87, -77, -96, -86, -76}));
  gemm.a_zero = tensor_of(WIDEN_U8, {}, {131});
  gemm.b_zero = tensor_of(WIDEN_I8, {}, {7});
  EXPECT_TRUE(gives(gemm, {-37265, -33715, -30165, -37790, -34190, -30590}));
}

TEST_P(KnownFault, RequantizingRoundsTwice) {
  GemmProblem gemm = uniform({1, 1, 1}, {WIDEN_I8, 13}, {WIDEN_I8, 3}, WIDEN_I8);
  gemm.scale = 1.0 / 16;
  EXPECT_TRUE(gives(gemm, {2}));
}

TEST_P(KnownFault, ZeroPointAddedBeforeRounding) {
  GemmProblem gemm = uniform({1, 1, 1}, {WIDEN_I8, 1}, {WIDEN_I8, 1}, WIDEN_I8);
  gemm.scale = 0.5;
  gemm.out_zero = 1;
  EXPECT_TRUE(gives(gemm, {1}));
}

TEST_P(KnownFault, IntegerBiasAddedAfterTheScale) {
  GemmProblem gemm = uniform({1, 1, 1}, {WIDEN_I8, 13}, {WIDEN_I8, 3}, WIDEN_I8);
  gemm.bias = tensor_of(WIDEN_I32, {1}, {25});
  gemm.scale = 1.0 / 16;
  EXPECT_TRUE(gives(gemm, {4}));
}

TEST_P(KnownFault, FractionalBiasTruncated) {
  GemmProblem gemm = uniform({1, 1, 1}, {WIDEN_I8, 0}, {WIDEN_I8, 1});
  gemm.bias = tensor_of(WIDEN_F32, {1}, {0.75});
  EXPECT_TRUE(gives(gemm, {1}));
}

TEST_P(KnownFault, ScalarNarrowedToTheOperandType) {
  GemmProblem gemm = uniform({1, 1, 1}, {WIDEN_F16, 0x1p-10}, {WIDEN_F16, 1});
  gemm.alpha = 65536;
  EXPECT_TRUE(gives(gemm, {64}));
}

TEST_P(KnownFault, Bf16SubnormalsFlushed) {
  const Constant subnormal = {WIDEN_BF16, 0x1p-130};
  const Constant large = {WIDEN_BF16, 0x1p100};
  const Constant small = {WIDEN_BF16, 0x1p-70};
  for (const bool packed : {false, true}) {
    for (const auto &[a, b] : {std::pair{subnormal, large}, {large, subnormal}, {small, small}}) {
      GemmProblem gemm = uniform({16, 16, 32}, a, b);
      gemm.packs_b = packed;
      EXPECT_TRUE(gives(gemm, {32 * a.value * b.value}));
    }
  }
}

// Normal operands and normal products, whose difference is 2^-14 of them.
TEST_P(KnownFault, Bf16SubnormalSumsFlushed) {
  for (int exponent = -54; exponent >= -60; --exponent) {
    const double unit = std::ldexp(1, exponent);
    const GemmProblem gemm =
        product(tensor_of(WIDEN_BF16, {40, 2}, {0x1.02p-56, -0x1.04p-56}),
                tensor_of(WIDEN_BF16, {70, 2}, {0x1.02p0 * unit, unit}).with_axes_swapped());
    EXPECT_TRUE(gives(gemm, {0x1p-70 * unit}));
  }
}

TEST_P(KnownFault, OneBf16SubnormalOverlooked) {
  constexpr int64_t kSide = 67;
  constexpr int64_t kLength = 301;
  const Tensor large = tensor_of(WIDEN_BF16, {kLength, kSide}, {0x1p100});
  for (const int64_t at : {int64_t{0}, kLength - 1, kLength * 33 + 256, kLength * kSide - 1}) {
    const Tensor lone = tensor_of(WIDEN_BF16, {kSide, kLength}, {0});
    store_bits(WIDEN_BF16, 1, lone.elements()[at]);
    GemmProblem in_b = product(large.with_axes_swapped(), lone.with_axes_swapped());
    EXPECT_TRUE(equals_reference(product(lone, large)));
    EXPECT_TRUE(equals_reference(in_b));
    in_b.packs_b = true;
    EXPECT_TRUE(equals_reference(in_b));
  }
}

TEST_P(KnownFault, StaleOutputRead) {
  GemmProblem gemm = uniform({5, 19, 3}, {WIDEN_F32, 1}, {WIDEN_F32, 2});
  gemm.c = gemm.out.assign({NAN});
  gemm.beta = 0;
  EXPECT_TRUE(gives(gemm, {6}));
  gemm.c = gemm.out.clone();
  gemm.c.memory().forbid_access();
  EXPECT_TRUE(gives(gemm, {6}));
}

TEST_P(KnownFault, OperandsReadAtAlphaZero) {
  GemmProblem gemm = uniform({3, 3, 3}, {WIDEN_F32, NAN}, {WIDEN_F32, 1});
  gemm.c = tensor_of(WIDEN_F32, {3, 3}, {5});
  gemm.alpha = 0;
  gemm.beta = 2;
  gemm.a.memory().forbid_access();
  gemm.b.memory().forbid_access();
  EXPECT_TRUE(gives(gemm, {10}));
}

TEST_P(KnownFault, EmptyK) {
  GemmProblem gemm = uniform({2, 3, 0}, {WIDEN_F32, 1}, {WIDEN_F32, 1});
  EXPECT_TRUE(gives(gemm, {+0.0}));
  gemm.bias = tensor_of(WIDEN_F32, {3}, {1, 2, 3});
  EXPECT_TRUE(gives(gemm, {1, 2, 3}));
}

TEST_P(KnownFault, Tf32Truncated) {
  // Stored unrounded, as f32 data that is passed off as tf32 would be.
  const GemmProblem gemm = uniform({16, 16, 16}, {WIDEN_TF32, 1}, {WIDEN_TF32, 1});
  gemm.a.restore(tensor_of(WIDEN_F32, {16, 16}, {1 + 0x3p-12}));
  EXPECT_TRUE(gives(gemm, {16.015625}));
}

TEST_P(KnownFault, OddStrides) {
  EXPECT_TRUE(gives(product(Tensor(WIDEN_F32, {2, 3}, {0, 1}).assign({1, 2, 3}),
                            Tensor(WIDEN_F32, {3, 2}, {-2, 1}).assign({3, 13, 2, 12, 1, 11})),
                    {10, 70}));
}

// The first block of 256 loses its ones to 2^24. The other 15 are exact, and the last holds one
// more, which survives beside -2^24.
TEST_P(KnownFault, BitsChangeWithMOrThreads) {
  std::vector<double> row(4098, 1);
  row.front() = 0x1p24;
  row.back() = -0x1p24;
  for (const int64_t m : {1, 2, 17}) {
    for (const int32_t threads : {1, 2, 7}) {
      const GemmProblem gemm =
          product(tensor_of(WIDEN_F32, {m, 4098}, row), tensor_of(WIDEN_F32, {4098, 70}, {1}));
      EXPECT_EQ(run(gemm, threads).values(), std::vector<double>(m * 70, 15 * 256 + 1));
    }
  }
}

}  // namespace
}  // namespace widen::test
