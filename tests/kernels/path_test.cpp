// Calls that the runtime reshapes, or gives a pipeline of their own, have the reference's bits.
#include "tests/support/variants.h"

namespace widen::test {
namespace {

using Path = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(Path);

Tensor random_matrix(widen_type type, int64_t rows, int64_t columns, bool transposed,
                     Random &random) {
  return transposed ? random_tensor(type, {columns, rows}, random).with_axes_swapped()
                    : random_tensor(type, {rows, columns}, random);
}

// Zeros, but for the least subnormal. Times 2^100, the bf16 dot instruction would lose it.
Tensor lone_subnormal(const Shape &shape, int64_t at) {
  Tensor tensor = tensor_of(WIDEN_BF16, shape, {0});
  store_bits(WIDEN_BF16, 1, tensor.elements()[at]);
  return tensor;
}

TEST_P(Path, FewRowsOrFewColumnsInEitherLayout) {
  Random random(1);
  const std::vector<widen_type> types =
      is_emulated()
          ? std::vector<widen_type>{WIDEN_F32, WIDEN_BF16}
          : std::vector<widen_type>{WIDEN_F32, WIDEN_BF16, WIDEN_F16, WIDEN_F64, WIDEN_E4M3};
  for (const widen_type type : types) {
    for (int64_t few = 1; few <= 9; few += is_emulated() ? 4 : 1) {
      // Wide enough that a block of B is never small.
      const int64_t many = random.between(270, 300);
      const int64_t k = random.pick({255, 256, 257, 289});
      for (const bool transposed : {false, true}) {
        const Tensor large = random_matrix(type, k, many, transposed, random);
        const Tensor thin = random_matrix(type, few, k, random.one_in(2), random);
        EXPECT_TRUE(equals_reference(product(thin, large)));
        EXPECT_TRUE(equals_reference(product(large.with_axes_swapped(), thin.with_axes_swapped())));
      }
    }
  }
}

TEST_P(Path, FewRowsByPackedWeights) {
  Random random(6);
  for (const auto &[a, b] :
       {std::pair{WIDEN_F32, WIDEN_F32}, {WIDEN_BF16, WIDEN_BF16}, {WIDEN_I8, WIDEN_I8}}) {
    for (int64_t m = 1; m <= 7; m += is_emulated() ? 6 : 1) {
      // Strips of every instruction set end early, and so do blocks.
      GemmProblem gemm =
          random_product(a, b, {m, random.between(256, 400), random.between(1023, 1030)}, m);
      gemm.packs_b = true;
      EXPECT_TRUE(equals_reference(gemm));
    }
  }
}

// The columns are read in four stretches, of which the last may be short or empty.
TEST_P(Path, FewRowsOfBytesByTransposedWeights) {
  Random random(7);
  for (const int64_t n : {1, 2, 3, 4, 5, 6, 9, 67, 531}) {
    GemmProblem gemm = product(random_matrix(WIDEN_U8, 1 + n % 4, 151, false, random),
                               random_matrix(WIDEN_I8, 151, n, true, random));
    EXPECT_TRUE(equals_reference(gemm));
    gemm.b_zero = random_tensor(WIDEN_I8, {n}, random);
    EXPECT_TRUE(equals_reference(gemm));
  }
}

// Padding k with zeros would turn these into NaN.
TEST_P(Path, AnInfinityInTheLastTermOfAProductOfFewRows) {
  constexpr int64_t kDepth = 259;
  std::vector<double> column(kDepth, 1);
  column.back() = INFINITY;
  const Tensor b = tensor_of(WIDEN_F32, {300, kDepth}, column).with_axes_swapped();
  const Tensor a = tensor_of(WIDEN_F32, {1, kDepth}, {2});
  EXPECT_TRUE(gives(product(a, b), {INFINITY}));
  EXPECT_TRUE(gives(product(a, tensor_of(WIDEN_F32, b.shape(), b.values())), {INFINITY}));
}

TEST_P(Path, FewRowsSubtractTheirZeroPoints) {
  GemmProblem gemm =
      product(tensor_of(WIDEN_F16, {1, 64}, {1}), tensor_of(WIDEN_I8, {64, 128}, {5}));
  gemm.b_zero = tensor_of(WIDEN_I8, {}, {3});
  EXPECT_TRUE(gives(gemm, {128}));

  Random random(5);
  for (const auto &[m, n] : {std::pair{3, 277}, {277, 2}}) {
    for (const bool transposed : {false, true}) {
      gemm = product(random_matrix(WIDEN_I8, m, 300, transposed, random),
                     random_matrix(WIDEN_I8, 300, n, transposed, random), WIDEN_F32);
      gemm.accumulator = WIDEN_F32;
      gemm.a_zero = random_tensor(WIDEN_I8, {m}, random);
      gemm.b_zero = random_tensor(WIDEN_I8, {n}, random);
      EXPECT_TRUE(equals_reference(gemm));
    }
  }
}

TEST_P(Path, FewColumnsKeepTheirCAndTheirBias) {
  Random random(2);
  GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {101, 2, 300});
  gemm.alpha = 0.3;
  for (const Shape &shape : {Shape{101, 2}, {1, 2}, {101, 1}}) {
    gemm.c = random_tensor(WIDEN_F32, shape, random);
    EXPECT_TRUE(equals_reference(gemm));
  }
  gemm.c = gemm.out.assign(gemm.a.values());
  EXPECT_TRUE(equals_reference(gemm));
  gemm.bias = random_tensor(WIDEN_F32, {2}, random);
  EXPECT_TRUE(equals_reference(gemm));
}

TEST_P(Path, ALongSumOfFewColumns) {
  for (const int64_t n : {32, 37}) {
    EXPECT_TRUE(equals_reference(random_product(WIDEN_F32, WIDEN_F32, {25, n, 2100})));
  }
  EXPECT_TRUE(equals_reference(random_product(WIDEN_U8, WIDEN_I8, {13, 21, 8400})));
}

// The depths end with a stretch of blocks, with a block, and within one.
TEST_P(Path, ALongSumOfFewOutputsInAnyLayout) {
  if (is_gpu(GetParam())) GTEST_SKIP() << "only a CPU splits a sum";
  Random random(8);
  for (const widen_type type : {WIDEN_F32, WIDEN_F64, WIDEN_BF16}) {
    if (is_emulated() && type == WIDEN_F64) continue;
    for (const auto &[m, n] : {std::pair{1, 1}, {1, 4}, {2, 2}, {3, 1}, {4, 4}}) {
      for (const int64_t k : {768, 4096, 4097, 9000}) {
        EXPECT_TRUE(
            equals_reference(product(random_matrix(type, m, k, random.one_in(3), random),
                                     random_matrix(type, k, n, !random.one_in(3), random))));
      }
    }
  }
  const Tensor batches = random_tensor(WIDEN_F32, {2, 5, 1, 2500}, random);
  EXPECT_TRUE(equals_reference(product(batches, random_tensor(WIDEN_F32, {5, 2500, 1}, random))));
}

TEST_P(Path, ThreadsShareALongSumAndThenApplyItsEpilogue) {
  if (is_gpu(GetParam())) GTEST_SKIP() << "only a CPU splits a sum";
  for (const auto &[m, n, k] :
       {Extents{1, 1, 70001}, {2, 2, 40000}, {19, 23, 3300}, {64, 5, 2048}}) {
    Random random(9);
    GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {m, n, k});
    EXPECT_TRUE(equals_reference(gemm));
    gemm.alpha = 0.3;
    gemm.c = gemm.out.assign(gemm.a.values());
    EXPECT_TRUE(equals_reference(gemm));
    gemm.bias = random_tensor(WIDEN_F32, {n}, random);
    gemm.activation = WIDEN_ACTIVATION_RELU;
    EXPECT_TRUE(equals_reference(gemm));
  }
}

TEST_P(Path, ATransposedAIsReadWhereItLies) {
  Random random(10);
  for (const auto &[m, n, k] : {Extents{7, 32, 9}, {150, 21, 64}, {31, 32, 700}, {13, 35, 2100}}) {
    for (const bool packed : {false, true}) {
      GemmProblem gemm = product(random_matrix(WIDEN_F32, m, k, true, random),
                                 random_matrix(WIDEN_F32, k, n, false, random));
      gemm.packs_b = packed;
      EXPECT_TRUE(equals_reference(gemm));
    }
  }
}

TEST_P(Path, BatchesThatShareTheirB) {
  Random random(3);
  const Tensor b = random_tensor(WIDEN_F32, {70, 21}, random);
  for (const int64_t m : {1, 5}) {
    const Tensor dense = random_tensor(WIDEN_F32, {3, 4, m, 70}, random);
    // The rows of these continue along both batch axes, along the inner one, and along neither.
    for (const Tensor &a : {dense, dense.slice(1, 0, 3), dense.with_axes_swapped(0, 1)}) {
      GemmProblem gemm = product(a, b);
      EXPECT_TRUE(equals_reference(gemm));
      for (const Shape &shape : {gemm.out.shape(), {m, 21}, {21}}) {
        gemm.c = random_tensor(WIDEN_F32, shape, random);
        EXPECT_TRUE(equals_reference(gemm));
      }
      gemm.bias = random_tensor(WIDEN_F32, {a.shape()[1], 21}, random);
      EXPECT_TRUE(equals_reference(gemm));
    }
  }
}

TEST_P(Path, SeriesOfSmallMatrices) {
  Random random(4);
  const int64_t series = is_emulated() ? 11 : 211;
  const Tensor a = random_tensor(WIDEN_F32, {3, series + 1, 9, 20}, random).slice(1, 1, series);
  GemmProblem gemm = product(a, random_tensor(WIDEN_F32, {series, 20, 19}, random));
  EXPECT_TRUE(equals_reference(gemm));
  gemm.bias = random_tensor(WIDEN_F32, {3, series, 19}, random);
  EXPECT_TRUE(equals_reference(gemm));
}

TEST_P(Path, ALateBf16SubnormalSendsAnyProductRoundAgain) {
  for (const auto &[m, n, k] : {Extents{9, 17, 30}, {70, 130, 66}, {13, 20, 4200}, {2, 260, 300}}) {
    const Tensor large_a = tensor_of(WIDEN_BF16, {m, k}, {0x1p100});
    const Tensor large_b = tensor_of(WIDEN_BF16, {k, n}, {0x1p100});
    const Tensor lone_a = lone_subnormal({m, k}, m * k - 1);
    EXPECT_TRUE(equals_reference(product(lone_a, large_b)));
    EXPECT_TRUE(equals_reference(product(large_a, lone_subnormal({k, n}, k * n - 1))));
    GemmProblem other = product(lone_subnormal({k, m}, m * k - 1).with_axes_swapped(), large_b);
    EXPECT_TRUE(equals_reference(other));
    other = product(lone_a, large_b);
    other.packs_b = true;
    EXPECT_TRUE(equals_reference(other));
  }
  const Tensor batches = lone_subnormal({9, 10, 10}, 555);
  EXPECT_TRUE(equals_reference(product(batches, tensor_of(WIDEN_BF16, {9, 10, 10}, {0x1p100}))));
}

// A second run would add the product to the output twice.
TEST_P(Path, Bf16SubnormalsAreAddedToTheOutputOnce) {
  for (const double alpha : {1.0, 0.0}) {
    for (const bool packed : {false, true}) {
      GemmProblem gemm = product(tensor_of(WIDEN_BF16, {20, 32}, {0x1p100}),
                                 tensor_of(WIDEN_BF16, {32, 20}, {0x1p-130}));
      gemm.packs_b = packed;
      gemm.c = gemm.out.assign({0x1p-25});
      gemm.alpha = alpha;
      gemm.beta = 2;
      EXPECT_TRUE(gives(gemm, {(2 + alpha) * 0x1p-25}));
    }
  }
}

TEST_P(Path, EveryVariantEqualsTheReference) {
  for (const VariantCase &each : kVariantCases) EXPECT_TRUE(equals_reference(each.problem()));
}

}  // namespace
}  // namespace widen::test
