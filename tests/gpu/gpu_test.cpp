// What only GPUs need tested. WIDEN_TEST_GPU names the target.
#include <cstring>
#include <fstream>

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

using GpuSpec = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, GpuSpec, testing::ValuesIn(listed_specs()),
                         [](const auto &each) { return test_name(each.param); });

TEST_P(GpuSpec, MeetsTheContract) {
  const Spec spec = parse_spec(GetParam());
  if (what_needs_a_cpu(spec, gpu_under_test()) != nullptr) GTEST_SKIP() << "this GPU lacks it";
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
        Judge judge(gemm);
        EXPECT_EQ(judge.fault(with_jit(), make_context(WIDEN_TARGET_CUDA), /*on_device=*/true), "");
      }
    }
  }
}

// Over several tiles and blocks of k. Without quantize-a, only the decoder differs by format.
TEST(CudaBlocks, EveryFormatHasTheBitsOfTheReference) {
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
        Judge judge(gemm);
        EXPECT_EQ(judge.fault(with_jit(), make_context(WIDEN_TARGET_CUDA), /*on_device=*/true), "");
      }
    }
  }
}

TEST(CudaRows, ALongRowPassesThroughThreeLevelsOfSums) {
  RowProblem rows;
  rows.in = ordinary(WIDEN_F32, {2, 70001});
  rows.out = Tensor(WIDEN_F32, rows.in.shape());
  Judge judge(rows);
  EXPECT_EQ(judge.fault(with_jit(), make_context(WIDEN_TARGET_CUDA), /*on_device=*/true), "");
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

// The longest sums that are not refused are right: along k, and over batches.
TEST(VulkanOnLavapipe, SumsThatItWouldCutShortAreRefused) {
  Text device;
  gpu::vulkan.probe(nullptr, &device);
  if (strncmp(device.c_str(), "llvmpipe", 8) != 0) GTEST_SKIP() << "runs on " << device.c_str();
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
