// What only GPUs need tested. WIDEN_TEST_GPU names the target.
#include <cstring>
#include <fstream>

#include "apps/harness/attention/problem.h"
#include "apps/harness/gpu_memory.h"
#include "apps/harness/rows/problem.h"
#include "generators/compiler/jit.h"
#include "generators/ops/spec_parser.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/ops/entry_points.h"
#include "runtime/tables/block_formats.h"
#include "tests/support/reductions.h"

namespace widen::test {

Library library_under_test() {
  return with_jit();
}

namespace {

std::vector<std::string> listed_specs() {
  std::vector<std::string> texts;
  std::ifstream file(WIDEN_SPECS);
  for (std::string line; std::getline(file, line);) {
    if (line[0] != '#') texts.push_back(line);
  }
  return texts;
}

std::string fault_on_device(const Problem &problem) {
  return Judge(problem).fault(with_jit(), make_context(gpu_under_test()), /*on_device=*/true);
}

using GpuSpec = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, GpuSpec, testing::ValuesIn(listed_specs()),
                         [](const auto &each) { return test_name(each.param); });

TEST_P(GpuSpec, MeetsTheContract) {
  const Spec spec = parse_spec(GetParam());
  Options options;
  options.targets = {gpu_under_test()};
  // The emulator would take long over a large case.
  options.cases = gpu_under_test() == WIDEN_TARGET_VULKAN ? 2 * kLargeEvery : kLargeEvery - 1;
  const Verdict verdict = verify_kernel(*jit_library(spec).kernels, options).front();
  EXPECT_EQ(verdict.outcome, Verdict::kPassed) << verdict.detail;
  // Only what passes through float arithmetic has a bound.
  if (!is_float(spec.kind == kGemm ? epilogue_type(spec) : spec.acc)) {
    EXPECT_NE(verdict.detail, kWithinBound);
  }
}

using GpuCall = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(GpuCall);

// The drawn problems that the emulator has time for are smaller than a tile.
TEST_P(GpuCall, EveryThreadOfSeveralTilesIsRight) {
  EXPECT_TRUE(equals_reference(random_product(WIDEN_F32, WIDEN_F32, {130, 131, 260})));
  EXPECT_TRUE(equals_reference(random_product(WIDEN_F64, WIDEN_F64, {130, 131, 20})));
  Random random(1);
  GemmProblem bytes = random_product(WIDEN_U8, WIDEN_I8, {130, 131, 70});
  bytes.a_zero = random_tensor(WIDEN_U8, {130}, random);
  bytes.b_zero = random_tensor(WIDEN_I8, {131}, random);
  EXPECT_TRUE(equals_reference(bytes));
}

// Operands are read in words where each of their rows starts at one, and else byte by byte.
TEST(CudaTensorCores, EverySignPairIsExactInAnyAlignment) {
  Random random(1);
  for (const widen_type a : {WIDEN_I8, WIDEN_U8}) {
    for (const widen_type b : {WIDEN_I8, WIDEN_U8}) {
      const Tensor rows = random_tensor(a, {130, 272}, random);
      const Tensor columns = random_tensor(b, {131, 272}, random);
      for (const auto &[first, k] : {std::pair{8, 264}, {4, 64}, {0, 61}}) {
        GemmProblem gemm =
            product(rows.slice(1, first, k), columns.slice(1, first, k).with_axes_swapped());
        if (a == WIDEN_U8) gemm.a_zero = random_tensor(a, {130}, random);
        if (b == WIDEN_U8) gemm.b_zero = random_tensor(b, {131}, random);
        EXPECT_EQ(fault_on_device(gemm), "");
      }
    }
  }
}

// Each operand has runs along k, or across it, or none. They end within a tile, and within a chunk.
TEST(CudaRuns, EveryLayoutIsRight) {
  Random random(1);
  const auto operand = [&](widen_type type, int64_t lines, int layout) {
    if (layout == 0) return random_tensor(type, {lines, 72}, random);
    if (layout == 1) return random_tensor(type, {72, lines}, random).with_axes_swapped();
    return random_tensor(type, {lines, 80}, random).slice(1, 1, 72);
  };
  for (const widen_type type : {WIDEN_F64, WIDEN_F32, WIDEN_F16, WIDEN_BF16, WIDEN_I8}) {
    for (const int64_t m : {4, 12}) {
      for (int layout = 0; layout < 3; ++layout) {
        GemmProblem gemm = product(operand(type, m, layout),
                                   operand(type, 36, (layout + 1) % 3).with_axes_swapped());
        if (info(type).bytes() == 2) gemm.order = WIDEN_ORDER_ANY;
        EXPECT_EQ(fault_on_device(gemm), "") << gemm.text();
      }
    }
  }
}

// Sums of small whole numbers are exact in any order, so no bound can hide a misplaced element.
TEST(CudaTensorCores, EveryFloatLandsInItsPlace) {
  Random random(1);
  const auto whole_numbers = [&](widen_type type, const Shape &shape) {
    std::vector<double> values(element_count(shape));
    for (double &value : values) value = static_cast<double>(random.between(-7, 7));
    return tensor_of(type, shape, values);
  };
  for (const auto &[a, b, k] : {std::tuple{WIDEN_F16, WIDEN_F16, 1064},
                                {WIDEN_BF16, WIDEN_BF16, 40},
                                {WIDEN_E4M3, WIDEN_E4M3, 40},
                                {WIDEN_TF32, WIDEN_F16, 40}}) {
    GemmProblem gemm = product(whole_numbers(a, {130, k}), whole_numbers(b, {k, 132}));
    const Tensor expected = Judge(gemm).expected();
    gemm.order = WIDEN_ORDER_ANY;
    ASSERT_EQ(gemm.run(with_jit(), make_context(WIDEN_TARGET_CUDA), nullptr), WIDEN_OK);
    EXPECT_EQ(difference(gemm.out, expected), "");
  }
}

// Each small product is three quarters of the sum's last place, which rounding keeps.
TEST(CudaTensorCores, OnlyAnyOrderTruncates) {
  const Tensor row = tensor_of(WIDEN_BF16, {1, 64}, {0x3p-25});
  row.slice(1, 0, 1).assign({1});
  GemmProblem gemm = product(row.broadcast_to({9, 64}), tensor_of(WIDEN_BF16, {64, 1}, {1}));
  const Library library = jit_library(parse_spec("gemm a=bf16 b=bf16 order=any"));
  for (const widen_order order : {WIDEN_ORDER_FIXED, WIDEN_ORDER_ANY}) {
    gemm.order = order;
    EXPECT_EQ(Judge(gemm).fault(library, make_context(WIDEN_TARGET_CUDA)), "");
    EXPECT_EQ(gemm.out.values()[0] == 1 + 63 * 0x1p-23, order == WIDEN_ORDER_FIXED);
  }
}

// Over several tiles and blocks of k. Without quantize-a, only the decoder differs by format.
TEST(GpuBlocks, EveryFormatMeetsTheContract) {
  Random random(1);
  for (const BlockFormat &format : kBlockFormats) {
    const int64_t k = round_up(288, info(format.type).record_elements);
    const Tensor weights = random_tensor(format.type, {131, k}, random);
    for (const int64_t m : {2, 130}) {
      GemmProblem gemm = product(ordinary(WIDEN_F32, {m, k}), weights.with_axes_swapped());
      for (const auto &[quantize_a, packed] :
           {std::pair{true, true}, {true, false}, {false, true}}) {
        if (!quantize_a && m > 2) continue;
        gemm.quantize_a = quantize_a;
        gemm.packs_b = packed;
        EXPECT_EQ(fault_on_device(gemm), "");
      }
    }
  }
}

AttentionProblem causal_attention(const Shape &q, const Shape &cache) {
  AttentionProblem problem;
  problem.q = ordinary(WIDEN_F32, q);
  problem.k = ordinary(WIDEN_F16, cache);
  problem.v = problem.k;
  problem.out = Tensor(WIDEN_F32, q);
  problem.causal = true;
  return problem;
}

// Tiles lie before, on and past the causal edge, and the first rows see no key.
TEST(GpuAttention, EveryTileStopsAtItsEdge) {
  AttentionProblem problem = causal_attention({2, 4, 70, 8}, {2, 2, 140, 8});
  problem.key_lengths = tensor_of(WIDEN_I32, {2}, {140, 30});
  EXPECT_EQ(fault_on_device(problem), "");
}

// Their weights pass 2^24, so a group takes two turns, and the next group its own.
TEST(GpuAttention, QueriesAndGroupsTakeTurns) {
  AttentionProblem problem = causal_attention({4, 300, 4}, {2, 30000, 4});
  // The turns are planned from L, and the work is that of the length.
  problem.key_lengths = tensor_of(WIDEN_I32, {}, {310});
  EXPECT_EQ(fault_on_device(problem), "");
}

TEST(GpuRows, ALongRowPassesThroughThreeLevelsOfSums) {
  RowProblem rows;
  rows.in = ordinary(WIDEN_F32, {2, 70001});
  rows.out = Tensor(WIDEN_F32, rows.in.shape());
  EXPECT_EQ(fault_on_device(rows), "");
}

// Three levels of partials, from memory that lavapipe can bind.
TEST_P(GpuCall, ALongSumDoesNotStall) {
  const int64_t rows = GetParam() == WIDEN_TARGET_VULKAN ? (1 << 24) + 4096 : (1 << 16) + 4096;
  const Tensor ones = tensor_of(WIDEN_F32, {1, 2}, {1}).broadcast_to({rows, 2});
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_SUM, ones, {0}), {static_cast<double>(rows)}));
}

TEST_P(GpuCall, MoreBlocksThanOneLaunchTakes) {
  if (GetParam() == WIDEN_TARGET_CUDA) GTEST_SKIP() << "gpu.libraries shows how its grid is split";
  Random random(1);
  const Tensor in = random_tensor(WIDEN_F32, {65537, 2, 2}, random);
  CastProblem transposing;
  transposing.in = in.with_axes_swapped();
  transposing.out = Tensor(WIDEN_F16, in.shape(), {5, 2, 1});
  Judge judge(transposing);
  EXPECT_EQ(judge.fault(library_under_test(), context(), /*on_device=*/true), "");
}

TEST_P(GpuCall, AnI64SumInDeviceMemoryIsCheckedToo) {
  const gpu::Driver &driver = gpu::calls_of(GetParam())->driver();
  const int64_t values[] = {-1, INT64_MAX, 1};
  gpu::Queue queue{};
  int64_t *memory = nullptr;
  ASSERT_EQ(driver.open(queue, nullptr), WIDEN_OK);
  driver.allocate(queue, sizeof(values), reinterpret_cast<void **>(&memory), nullptr);
  driver.upload(queue, memory, values, sizeof(values), nullptr);
  const ReduceProblem sum = reduction(WIDEN_REDUCE_SUM, Tensor(WIDEN_I64, {2}));
  const widen_context where = context();
  widen_reduce_args args = sum.args(where);
  args.in.device = GetParam() == WIDEN_TARGET_CUDA ? WIDEN_DEVICE_CUDA : WIDEN_DEVICE_VULKAN;
  args.in.data = memory;
  EXPECT_EQ(reduce(with_jit(), &args, nullptr), WIDEN_OK);
  args.in.data = memory + 1;
  EXPECT_EQ(reduce(with_jit(), &args, nullptr), WIDEN_COULD_OVERFLOW);
  EXPECT_EQ(load_bits(WIDEN_I64, sum.out.elements()[0]), INT64_MAX - 1);
  driver.release(queue, memory);
  driver.close(queue);
}

TEST_P(GpuCall, AValueTooLargeForABlockFormatIsRefusedOnTheDevice) {
  if (GetParam() != WIDEN_TARGET_CUDA) GTEST_SKIP() << "only CUDA casts to block formats";
  CastProblem problem;
  problem.in = tensor_of(WIDEN_F32, {2, 32}, {1, 6e5});
  problem.out = Tensor(WIDEN_Q4_0, {2, 32});
  widen_error error{};
  EXPECT_TRUE(refused(run_on_device(problem, with_jit(), context(), &error), error,
                      WIDEN_COULD_OVERFLOW, "600000 is too large for q4_0"));
}

// Rows lie 2^32 elements apart, and backwards too.
TEST(CudaMemory, OffsetsPast32BitsWork) {
  constexpr int64_t kFar = (int64_t{1} << 32) + 8;
  const gpu::Driver &driver = gpu::cuda.driver();
  gpu::Queue queue{};
  char *memory = nullptr;
  ASSERT_EQ(driver.open(queue, nullptr), WIDEN_OK);
  ASSERT_EQ(driver.allocate(queue, kFar + 2, reinterpret_cast<void **>(&memory), nullptr),
            WIDEN_OK);
  driver.upload(queue, memory, "\1\2", 2, nullptr);
  driver.upload(queue, memory + kFar, "\3\4", 2, nullptr);
  const widen_context context = make_context(WIDEN_TARGET_CUDA);
  const int64_t forwards[] = {kFar, 1}, backwards[] = {-kFar, 1};
  const Tensor square(WIDEN_I8, {2, 2});
  const auto far = [&](const int64_t *strides) {
    return widen_tensor{memory + (strides[0] < 0 ? kFar : 0),
                        WIDEN_I8,
                        2,
                        square.shape().data(),
                        strides,
                        WIDEN_DEVICE_CUDA};
  };
  const GemmProblem gemm = product(square, square);
  widen_gemm_args args = gemm.args(context);
  args.a = far(forwards);
  args.b = far(backwards);
  ASSERT_EQ(widen::gemm(with_jit(), &args, nullptr), WIDEN_OK);
  EXPECT_EQ(gemm.out.values(), (std::vector<double>{5, 8, 13, 20}));
  const ReduceProblem sum = reduction(WIDEN_REDUCE_SUM, square, {0});
  widen_reduce_args sum_args = sum.args(context);
  sum_args.in = far(backwards);
  ASSERT_EQ(reduce(with_jit(), &sum_args, nullptr), WIDEN_OK);
  EXPECT_EQ(sum.out.values(), (std::vector<double>{4, 6}));
  driver.release(queue, memory);
  driver.close(queue);
}

class VulkanOnLavapipe : public testing::Test {
  void SetUp() override {
    Text device;
    gpu::vulkan.probe(nullptr, &device);
    if (strncmp(device.c_str(), "llvmpipe", 8) != 0) GTEST_SKIP() << "runs on " << device.c_str();
  }
};

TEST_F(VulkanOnLavapipe, TheLongestRowsKeysAndRecordsThatItTakesAreRight) {
  const auto check = [](const Problem &problem, int more) {
    const std::string fault = fault_on_device(problem);
    EXPECT_TRUE(more == 0 ? testing::AssertionResult(fault.empty()) << fault
                          : contains(fault, "too long for lavapipe"));
  };
  for (const int more : {0, 1}) {
    RowProblem norm;
    norm.op = WIDEN_NORM_LAYER;
    norm.in = ordinary(WIDEN_F32, {1040000 + more});
    norm.out = Tensor(WIDEN_F32, norm.in.shape());
    check(norm, more);
    for (const int64_t heads : {1, 9})
      check(causal_attention({heads, 1, 1}, {1, 40625 + more, 1}), more);
    for (const auto &[m, runs] : {std::pair{9, 524}, {1, 318 * 8}}) {
      const int64_t k = int64_t{256} * (runs + more);
      GemmProblem gemm = product(ordinary(WIDEN_F32, {1, k}).broadcast_to({m, k}),
                                 ordinary(WIDEN_Q4_0, {1, k}).with_axes_swapped());
      gemm.quantize_a = true;
      check(gemm, more);
    }
  }
}

// The longest sums that are not refused are right: along k, and over batches.
TEST_F(VulkanOnLavapipe, SumsThatItWouldCutShortAreRefused) {
  const auto check = [](int64_t batches, int64_t m, int64_t k, bool fits) {
    const Tensor one = tensor_of(WIDEN_F32, {1, 1, 1}, {1});
    GemmProblem gemm =
        product(one.broadcast_to({batches, m, k}), one.broadcast_to({batches, k, 1}));
    gemm.batch_reduce = true;
    gemm.out = Tensor(WIDEN_F32, {m, 1});
    widen_error error{};
    const widen_status status = gemm.run(with_jit(), make_context(WIDEN_TARGET_VULKAN), &error);
    if (fits) {
      EXPECT_EQ(gemm.out.values(), std::vector<double>(m, batches * k)) << error.message;
    } else {
      EXPECT_TRUE(refused(status, error, WIDEN_TARGET_UNAVAILABLE, "too long for lavapipe"));
    }
  };
  for (const int more : {0, 1}) {
    check(1, 9, 164 * 256 + more, more == 0);
    check(1, 1, 164 * 2048 + more, more == 0);
    check(460 + more, 9, 1, more == 0);
    check(460 + more, 1, 1, more == 0);
  }
}

TEST(VulkanMemory, MistakesAreRefused) {
  widen_error error{};
  void *memory = nullptr;
  EXPECT_TRUE(refused(widen_vulkan_allocate(nullptr, size_t{1} << 50, &memory, &error), error,
                      WIDEN_OUT_OF_MEMORY, "out of memory"));
  widen_context context = make_context(WIDEN_TARGET_HOST);
  context.gpu = 99;
  EXPECT_TRUE(refused(widen_vulkan_allocate(&context, 8, &memory, &error), error,
                      WIDEN_TARGET_UNAVAILABLE, "device with the number 99"));

  context.gpu = 0;
  ASSERT_EQ(widen_vulkan_allocate(&context, 8, &memory, &error), WIDEN_OK);
  CastProblem problem;
  problem.in = tensor_of(WIDEN_F32, {5}, {1});
  problem.out = Tensor(WIDEN_F16, {5});
  widen_cast_args args = problem.args(context);
  args.out.device = WIDEN_DEVICE_VULKAN;
  for (void *wrong : {args.out.data, memory}) {  // the host's, and too small
    args.out.data = wrong;
    EXPECT_TRUE(refused(cast(with_jit(), &args, &error), error, WIDEN_INVALID_ARGUMENT,
                        "do not lie within one block"));
  }
  args.in.device = WIDEN_DEVICE_CUDA;
  EXPECT_TRUE(refused(cast(with_jit(), &args, &error), error, WIDEN_INVALID_ARGUMENT,
                      "out is in the memory of vulkan, but this call runs on cuda"));
  widen_vulkan_release(memory);
}

}  // namespace
}  // namespace widen::test
