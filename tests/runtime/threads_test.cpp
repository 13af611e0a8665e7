// How work is dealt out to threads.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "runtime/core/execution.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

using Tally = std::vector<std::atomic<int>>;

bool is_all_ones(const Tally &tally) {
  return std::all_of(tally.begin(), tally.end(), [](const auto &runs) { return runs == 1; });
}

// Jobs of changing sizes follow at once, so a worker often still looks through the last one.
TEST(Threads, APoolRunsEachTaskOnce) {
  std::vector<int32_t> counts(500);
  std::generate(counts.begin(), counts.end(), [job = 0]() mutable { return job++ * 5 % 7; });
  // qemu takes too long over a thousand threads.
  if (!is_emulated()) counts.insert(counts.end(), {2 * kMaxThreads + 3, 2});
  ThreadPool pool;
  for (const int32_t count : counts) {
    Tally tally(count);
    const auto task = [](void *closure, int32_t index) {
      ++static_cast<Tally *>(closure)->at(index);
    };
    pool.run(count, task, &tally);
    EXPECT_TRUE(is_all_ones(tally)) << count << " tasks";
    if (count == 4) pool.stop();
  }
  pool.stop();
}

TEST(Threads, AnExecutionRunsEachTaskOnce) {
  Execution execution;
  ASSERT_EQ(execution.prepare(nullptr, nullptr), WIDEN_OK);
  for (const int32_t threads : {1, 2, 3, 7}) {
    for (const int64_t tasks : {0, 1, 2, 6, 7, 8, 31, 32, 33, 111, 113, 100'003}) {
      Tally tally(tasks);
      const auto body = [&](int64_t task, Workspace) { return ++tally.at(task) > 0; };
      EXPECT_EQ(execution.run(tasks, threads, 0, body, nullptr), WIDEN_OK);
      EXPECT_TRUE(is_all_ones(tally)) << tasks << " tasks on " << threads << " threads";
    }
  }
}

// The second thread stands for a slow core: it starts only once the first has found no more to do.
TEST(Threads, WhereCoresAreUnequalAProductLeavesASlowOneLittle) {
  struct Scene {
    GemmProblem gemm;
    double left = 1;
  };
  for (const Extents extents : {Extents{192, 256, 128}, Extents{1, 2048, 1024}}) {
    Scene scene{random_product(WIDEN_F32, WIDEN_F32, extents)};
    scene.gemm.out.assign({INFINITY});
    widen_context context = make_context(WIDEN_TARGET_HOST, 2);
    context.parallel_user = &scene;
    context.parallel_for = [](void *user, int32_t count, widen_task task, void *closure) {
      task(closure, 0);
      const std::vector<double> values = static_cast<Scene *>(user)->gemm.out.values();
      const auto unwritten =
          static_cast<double>(std::count(values.begin(), values.end(), INFINITY));
      static_cast<Scene *>(user)->left = unwritten / static_cast<double>(values.size());
      for (int32_t index = 1; index < count; ++index) task(closure, index);
    };
    Judge judge(scene.gemm);
    shares_per_thread = 4;
    EXPECT_EQ(judge.fault(library_under_test(), context), "");
    shares_per_thread = 0;
    EXPECT_LT(scene.left, 1.0 / 6);
  }
}

}  // namespace
}  // namespace widen::test
