// Every way through the runtime, at the edges of its blocks, against the reference. Each tensor
// touches a guard page.
#include "generators/compiler/jit.h"
#include "generators/ops/spec_parser.h"
#include "tests/support/reductions.h"

namespace widen::test {

Library library_under_test() {
  return is_gpu(gpu_under_test()) ? with_jit() : with_jit(kCatalogue);
}

namespace {

// One for each kind of state that a pipeline keeps.
class ReduceLayout : public testing::TestWithParam<const char *> {
 protected:
  const Spec spec_ = parse_spec(GetParam());
  Random random_{1};

  bool scans() const { return spec_.op == WIDEN_REDUCE_CUMSUM; }

  void expect_same_everywhere(const Shape &shape, const Shape &strides, std::vector<int32_t> axes) {
    const Tensor in(spec_.in, shape, strides, random_.one_in(2) ? Guard::kAfter : Guard::kBefore);
    fill(in, Values::kOrdinary, random_);
    ReduceProblem problem = reduction(spec_.op, in, std::move(axes));
    problem.accumulator = spec_.acc;
    Judge judge(problem);
    for (const widen_target target : targets_under_test()) {
      if (target == WIDEN_TARGET_REFERENCE || !(is_gpu(target) || is_available(target))) continue;
      // Small calls take one thread whatever they are offered.
      const bool shared = element_count(shape) > 100'000 && !is_gpu(target);
      for (const int32_t threads : shared ? Shape{1, 2, 7} : Shape{1}) {
        ASSERT_EQ(judge.fault(library_under_test(), make_context(target, threads)), "")
            << problem.text() << " on " << target_info(target).name << ", threads " << threads;
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, ReduceLayout,
                         testing::Values("reduce op=sumsq in=f32", "reduce op=sum in=bf16",
                                         "reduce op=sumsq in=i8", "reduce op=min in=f16",
                                         "reduce op=argmax in=i8", "reduce op=argmax in=f64",
                                         "reduce op=cumsum in=f32"),
                         [](const auto &each) { return test_name(each.param); });

TEST_P(ReduceLayout, LengthsAtTheEdgeOfEachBlock) {
  for (const int64_t edge : {2, 16, 32, 64, 128, 256, 2048, 4096, 8192, 65536, 131072}) {
    for (const int64_t length : {edge - 1, edge, edge + 1}) {
      expect_same_everywhere({length}, {}, {0});
      if (edge <= 8192) expect_same_everywhere({length, 3}, {}, {0});
      if (edge <= 256) expect_same_everywhere({83, length}, {}, {1});
      if (edge <= 256) expect_same_everywhere({length, 83}, {}, {0});
      if (edge == 4096) expect_same_everywhere({length, 17}, {18, 1}, {0});
    }
  }
}

TEST_P(ReduceLayout, ShortLinesOfEveryLength) {
  for (int64_t length = 2; length <= 65; ++length)
    expect_same_everywhere({random_.between(31, 70), length}, {}, {1});
  expect_same_everywhere({3, 40, 5}, {256, 5, 1}, {2});
  expect_same_everywhere({70001, 7}, {}, {1});
}

TEST_P(ReduceLayout, LinesAtTheEdgeOfEachVectorAndTile) {
  for (const int64_t edge : {2, 16, 32, 64, 256, 1024, 8192}) {
    for (const int64_t lines : {edge - 1, edge, edge + 1}) {
      expect_same_everywhere({lines, 3}, {}, {1});
      expect_same_everywhere({3, lines}, {}, {0});
      expect_same_everywhere({18, lines}, {}, {0});
    }
  }
}

TEST_P(ReduceLayout, ThreadsShareLongLines) {
  const int64_t elements = 1'000'000 / info(spec_.in).bytes();
  expect_same_everywhere({elements + 1}, {}, {0});
  expect_same_everywhere({elements / 3, 3}, {}, {0});
  expect_same_everywhere({elements / 70, 70}, {}, {0});
  // On one thread, so long a line is taken in larger chunks.
  if (spec_.in == WIDEN_BF16) expect_same_everywhere({(1 << 23) + 70001}, {}, {0});
}

TEST_P(ReduceLayout, OddStrides) {
  expect_same_everywhere({5000}, {-1}, {0});
  expect_same_everywhere({20, 300}, {601, 2}, {1});
  expect_same_everywhere({300, 20}, {-41, -2}, {0});
  expect_same_everywhere({20, 300}, {1, 0}, {1});
  expect_same_everywhere({20, 300}, {0, 1}, {1});
}

TEST_P(ReduceLayout, SeveralAxesAsOne) {
  if (scans()) return expect_same_everywhere({3, 40, 2, 17}, {}, {1});
  expect_same_everywhere({70, 90}, {1, 70}, {});
  expect_same_everywhere({3, 9000}, {9001, 1}, {});
  expect_same_everywhere({9, 5, 700}, {}, {0, 2});
  expect_same_everywhere({3, 2, 300, 40}, {}, {0, 2});
  expect_same_everywhere({3, 2, 700, 3}, {}, {0, 2});
  expect_same_everywhere({2, 3, 2, 3, 2, 3, 2, 70}, {}, {-2, 0, 4, 2});
}

}  // namespace
}  // namespace widen::test
