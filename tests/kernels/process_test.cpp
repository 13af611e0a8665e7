// Kernels among the threads, forks, allocators and float modes of a real program.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <thread>

#include "runtime/ops/entry_points.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using Process = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(Process);

// Large enough to be shared among threads.
const GemmProblem &threaded_product() {
  static const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {256, 256, 256});
  return gemm;
}

Judge &threaded_judge() {
  static Judge judge(threaded_product());
  return judge;
}

class OwnContext {
 public:
  OwnContext(widen_target target, int32_t threads) {
    if (widen_context_create(threads, &context_, nullptr) != WIDEN_OK) throw std::bad_alloc();
    context_->target = target;
  }
  OwnContext(const OwnContext &) = delete;
  OwnContext &operator=(const OwnContext &) = delete;
  ~OwnContext() { widen_context_destroy(context_); }

  const widen_context &operator*() const { return *context_; }

 private:
  widen_context *context_ = nullptr;
};

TEST_P(Process, BothSidesOfAForkFinish) {
  if (is_emulated()) GTEST_SKIP() << "qemu 7 aborts when the child of a fork starts a thread";
  const OwnContext own(GetParam(), 3);
  for (const widen_context &each : {context(3), *own}) {
    ASSERT_EQ(threaded_judge().fault(library_under_test(), each), "");
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    const std::string fault = threaded_judge().fault(library_under_test(), each);
    if (child == 0) _exit(fault.empty() ? 0 : 1);
    EXPECT_EQ(fault, "");
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_P(Process, CallersShareNoScratch) {
  const bool slow = GetParam() == WIDEN_TARGET_REFERENCE || is_gpu(GetParam()) || is_emulated();
  const Extents size = slow ? Extents{7, 9, 40} : Extents{70, 150, 300};
  std::vector<std::thread> callers;
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    callers.emplace_back([seed, size] {
      const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, size, seed);
      const Tensor expected = right_bits(gemm);
      for (int call = 0; call < 200; ++call) {
        ASSERT_EQ(gemm.run(library_under_test(), context(1 + call % 2), nullptr), WIDEN_OK);
        ASSERT_EQ(difference(gemm.out, expected), "");
      }
    });
  }
  for (std::thread &caller : callers) caller.join();
}

TEST_P(Process, TheCallersParallelForMayRunTasksInAnyOrder) {
  int32_t most_tasks = 0;
  widen_context own = context(5);
  own.parallel_user = &most_tasks;
  own.parallel_for = [](void *user, int32_t count, widen_task task, void *closure) {
    *static_cast<int32_t *>(user) = std::max(*static_cast<int32_t *>(user), count);
    while (count > 0) task(closure, --count);
  };
  EXPECT_EQ(threaded_judge().fault(library_under_test(), own), "");
  EXPECT_GT(most_tasks, 1);
  EXPECT_LE(most_tasks, 5);
}

// The control register, whole.
uint64_t float_mode() {
#if defined(__aarch64__)
  return __builtin_aarch64_get_fpcr();
#else
  return __builtin_ia32_stmxcsr();
#endif
}

void set_float_mode(uint64_t mode) {
#if defined(__aarch64__)
  __builtin_aarch64_set_fpcr(mode);
#else
  __builtin_ia32_ldmxcsr(mode);
#endif
}

#if defined(__aarch64__)
constexpr uint64_t kHostileBits = 1U << 19 | 1U << 24 | 1U << 26;  // FZ16, FZ, AHP
#else
constexpr uint64_t kHostileBits = 0x8040;  // flush results and operands
#endif

// The fresh pool's threads inherit the mode. Scalars are rounded on the caller's thread.
TEST_P(Process, TheCallersFloatModeChangesNothingAndIsKept) {
  Random random(1);
  const Tensor tiny = random_tensor(WIDEN_F32, {96, 200}, random, Values::kTiny);
  GemmProblem gemm = product(tiny, random_tensor(WIDEN_F32, {200, 200}, random, Values::kTiny));
  gemm.alpha = 0.7;
  gemm.c = random_tensor(WIDEN_F32, {96, 200}, random);
  gemm.beta = 1e-42;
  CastProblem narrowing;
  narrowing.in = random_tensor(WIDEN_F32, {200'000}, random, Values::kAnyBits);
  narrowing.out = Tensor(WIDEN_F16, {200'000});
  CastProblem widening;
  widening.in = random_tensor(WIDEN_F16, {5000}, random, Values::kAnyBits);
  widening.out = Tensor(WIDEN_F32, {5000});
  for (const Problem *problem : std::vector<const Problem *>{&gemm, &narrowing, &widening}) {
    const Tensor expected = right_bits(*problem);
    run(*problem);
    for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
      const uint64_t usual = float_mode();
      fesetround(rounding);
      set_float_mode(float_mode() | kHostileBits);
      const uint64_t before = float_mode();
      const widen_status status =
          problem->run(library_under_test(), *OwnContext(GetParam(), 3), nullptr);
      const uint64_t after = float_mode();
      fesetround(FE_TONEAREST);
      set_float_mode(usual);
      EXPECT_EQ(status, WIDEN_OK);
      EXPECT_EQ(after, before);
      EXPECT_EQ(difference(problem->out, expected), "") << problem->text();
    }
  }
}

// Hands out dirty, misaligned memory that ends at a guard page.
struct Allocator {
  size_t limit = SIZE_MAX;
  size_t requested = 0;
  std::vector<std::unique_ptr<GuardedMemory>> blocks;
  size_t released = 0;

  widen_context serving(widen_context context) {
    context.allocator_user = this;
    context.allocate = [](void *user, size_t bytes) -> void * {
      auto &self = *static_cast<Allocator *>(user);
      self.requested += bytes;
      if (self.requested > self.limit) return nullptr;
      self.blocks.push_back(std::make_unique<GuardedMemory>(bytes + 1));
      return memset(self.blocks.back()->data(), 0xFF, bytes + 1);
    };
    context.release = [](void *user, void *memory) {
      auto &self = *static_cast<Allocator *>(user);
      for (const auto &block : self.blocks) {
        if (block->data() != memory) continue;
        block->forbid_access();
        ++self.released;
      }
    };
    return context;
  }
};

TEST_P(Process, ScratchComesFromTheCallersAllocatorAndGoesBack) {
  Allocator allocator;
  EXPECT_EQ(threaded_judge().fault(library_under_test(), allocator.serving(context(3))), "");
  EXPECT_EQ(allocator.released, allocator.blocks.size());
  EXPECT_TRUE(allocator.released > 0 || GetParam() == WIDEN_TARGET_REFERENCE);
}

TEST_P(Process, AFailingAllocatorLeavesTheOutputAlone) {
  const GemmProblem &gemm = threaded_product();
  Allocator measuring;
  widen_error error{};
  ASSERT_EQ(attempt(gemm, measuring.serving(context(3)), error), WIDEN_OK);
  if (measuring.requested == 0) GTEST_SKIP() << "this target needs no scratch";
  const Tensor before = gemm.out.assign({7}).clone();
  for (const size_t limit : {size_t{0}, measuring.requested - 1}) {
    Allocator failing;
    failing.limit = limit;
    EXPECT_TRUE(refused(attempt(gemm, failing.serving(context(3)), error), error,
                        WIDEN_OUT_OF_MEMORY, "scratch"));
    EXPECT_EQ(difference(gemm.out, before), "");
    EXPECT_EQ(failing.released, failing.blocks.size());
  }
}

TEST_P(Process, PackedWeightsTakeNoScratchForEachReducedBatch) {
  const Tensor one = tensor_of(WIDEN_I8, {1, 1, 1}, {1});
  GemmProblem gemm =
      product(one.broadcast_to({250, 1, 512}), tensor_of(WIDEN_I8, {512, 2048}, {3}));
  gemm.packs_b = gemm.batch_reduce = true;
  gemm.out = Tensor(WIDEN_I32, {1, 2048});
  if (GetParam() == WIDEN_TARGET_REFERENCE) GTEST_SKIP() << "the reference has no scratch";
  Allocator measuring;
  widen_error error{};
  ASSERT_EQ(attempt(gemm, measuring.serving(context()), error), WIDEN_OK) << error.message;
  EXPECT_EQ(gemm.out.values(), std::vector<double>(2048, 250 * 512 * 3));
  EXPECT_LE(measuring.requested, size_t{3} << 20);
}

// Subnormal bf16 operands are found only once the output is partly written.
TEST_P(Process, AnAllocatorThatFailsLateStillGivesTheResult) {
  for (const int64_t side : {60, 150}) {
    const Tensor large = tensor_of(WIDEN_BF16, {side, side}, {0x1p100});
    const GemmProblem gemm = product(tensor_of(WIDEN_BF16, {side, side}, {0x1p-130}), large);
    Allocator measuring;
    widen_error error{};
    ASSERT_EQ(attempt(gemm, measuring.serving(context()), error), WIDEN_OK);
    const Tensor right = gemm.out.clone();
    const Tensor before = gemm.out.assign({7}).clone();
    Allocator failing;
    failing.limit = measuring.requested - 1;
    const widen_status status = attempt(gemm, failing.serving(context()), error);
    EXPECT_EQ(difference(gemm.out, status == WIDEN_OK ? right : before), "");
    EXPECT_EQ(failing.released, failing.blocks.size());
  }
}

// The allocator refuses, so these products are planned and never computed.
TEST_P(Process, ScratchIsBoundedByBlocksAndThreadsNotByOperands) {
  if (GetParam() == WIDEN_TARGET_REFERENCE) GTEST_SKIP() << "the reference has no blocks";
  constexpr size_t kBoundForEachThread = size_t{16} << 20;
  constexpr int64_t kLong = 50'000;
  for (const Extents &size : {Extents{kLong, kLong, kLong},
                              {1000, 1000, 1 << 30},
                              {64, 10'000'000, 1000},
                              {10'000'000, 64, 1000}}) {
    for (const int32_t threads : {1, 8}) {
      GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {1, 1, 1});
      gemm.a = gemm.a.broadcast_to({size.m, size.k});
      gemm.b = gemm.b.broadcast_to({size.k, size.n});
      const GuardedMemory out(size.m * size.n * sizeof(float));
      const int64_t shape[] = {size.m, size.n};
      Allocator refusing;
      refusing.limit = 0;
      const widen_context own = refusing.serving(context(threads));
      widen_gemm_args args = gemm.args(own);
      args.out = {out.data(), WIDEN_F32, 2, shape, nullptr, WIDEN_DEVICE_CPU};
      EXPECT_EQ(widen::gemm(library_under_test(), &args, nullptr), WIDEN_OUT_OF_MEMORY);
      EXPECT_LE(refusing.requested, threads * kBoundForEachThread) << gemm.text();
    }
  }
}

}  // namespace
}  // namespace widen::test
