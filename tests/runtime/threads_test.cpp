// How work is dealt out to threads.
#include <algorithm>
#include <atomic>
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

}  // namespace
}  // namespace widen::test
