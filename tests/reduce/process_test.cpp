// Reductions and casts among the float traps and allocators of a real program.
#include <cfenv>
#include <cstdlib>

#include "tests/support/reductions.h"

namespace widen::test {
namespace {

using ReduceProcess = OnEveryTarget;
WIDEN_ON_EVERY_TARGET(ReduceProcess);

// Its size is no multiple of a thread's share, so even counting threads is inexact.
Tensor long_line() {
  Random random(1);
  return random_tensor(WIDEN_F32, {200'001}, random, Values::kAnyBits);
}

TEST_P(ReduceProcess, RaisesNoFloatException) {
  const ReduceProblem sum = reduction(WIDEN_REDUCE_SUM, long_line());
  CastProblem cast;
  cast.in = sum.in;
  cast.out = Tensor(WIDEN_F16, sum.in.shape());
  for (const Problem *problem : std::vector<const Problem *>{&sum, &cast}) {
    run(*problem, 7);  // compiles what is missing
    feclearexcept(FE_ALL_EXCEPT);
    const widen_status status = problem->run(library_under_test(), context(7), nullptr);
    EXPECT_EQ(fetestexcept(FE_ALL_EXCEPT), 0) << problem->text();
    EXPECT_EQ(status, WIDEN_OK);
  }
}

// Threads that share a line work in two rounds, each with scratch of its own.
TEST_P(ReduceProcess, AnyAllocationMayFail) {
  if (GetParam() == WIDEN_TARGET_REFERENCE) GTEST_SKIP() << "the reference needs no scratch";
  struct Budget {
    int allowed, held;
  };
  Random random(1);
  for (const ReduceProblem &problem :
       {reduction(WIDEN_REDUCE_CUMSUM, long_line()),
        reduction(WIDEN_REDUCE_SUM, random_tensor(WIDEN_F32, {600, 4100}, random), {0})}) {
    const Tensor before = problem.out.assign({7}).clone();
    Budget budget{};
    widen_context failing = context(3);
    failing.allocator_user = &budget;
    failing.allocate = [](void *user, size_t bytes) -> void * {
      auto &left = *static_cast<Budget *>(user);
      if (left.allowed-- <= 0) return nullptr;
      ++left.held;
      return malloc(bytes);
    };
    failing.release = [](void *user, void *memory) {
      --static_cast<Budget *>(user)->held;
      free(memory);
    };
    int failures = 0;
    for (widen_error error{};; ++failures) {
      budget.allowed = failures;
      const widen_status status = problem.run(library_under_test(), failing, &error);
      EXPECT_EQ(budget.held, 0);
      if (status == WIDEN_OK) break;
      ASSERT_TRUE(refused(status, error, WIDEN_OUT_OF_MEMORY, "scratch"));
      EXPECT_EQ(difference(problem.out, before), "");
    }
    EXPECT_GE(failures, 2) << problem.text();
  }
}

}  // namespace
}  // namespace widen::test
