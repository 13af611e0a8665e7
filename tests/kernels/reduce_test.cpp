// Faults that reduction libraries have shipped, and the edges of Widen's own blocks and tiles.
#include <cfenv>
#include <cmath>
#include <numeric>

#include "tests/support/reductions.h"

namespace widen::test {
namespace {

class Reduction : public OnEveryTarget {
 protected:
  // Reduces one line alone, and then 67 copies of it, both along rows and down columns.
  static testing::AssertionResult line_gives(widen_reduce_op op, widen_type type,
                                             const std::vector<double> &line, double wanted,
                                             widen_type out = WIDEN_NO_TYPE) {
    const auto length = static_cast<int64_t>(line.size());
    const Tensor rows = tensor_of(type, {67, length}, line);
    const Tensor columns = Tensor(type, {67, length}, {1, 67}).assign(line);
    for (const Tensor &in : {line_of(type, line), rows, columns}) {
      testing::AssertionResult result = gives(reduction(op, in, {-1}, out), {wanted});
      if (!result) return result;
    }
    return testing::AssertionSuccess();
  }

  static std::vector<double> copies(size_t count, double value) {
    return std::vector<double>(count, value);
  }
};
WIDEN_ON_EVERY_TARGET(Reduction);

TEST_P(Reduction, NarrowRunningSum) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUM, WIDEN_BF16, copies(1000, 1), 1000));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUM, WIDEN_BF16, copies(1000, 1), 1000, WIDEN_BF16));
}

// `count` lines, each of these values, which a double could not hold.
Tensor lines_of_i64(const std::vector<int64_t> &line, int64_t count = 1, bool down = false) {
  const auto length = static_cast<int64_t>(line.size());
  Tensor lines(WIDEN_I64, {count, length}, down ? Shape{1, count} : Shape{length, 1});
  size_t next = 0;
  for (char *element : lines.elements()) store_bits(WIDEN_I64, line[next++ % line.size()], element);
  return lines;
}

TEST_P(Reduction, AnI64KeepsAllItsBits) {
  constexpr int64_t kLarge = int64_t{1} << 53;
  const auto expect = [](widen_reduce_op op, const std::vector<int64_t> &line,
                         const std::vector<int64_t> &wanted) {
    for (const auto &[count, down] : {std::pair{1, false}, {67, false}, {67, true}}) {
      const Tensor out = run(reduction(op, lines_of_i64(line, count, down), {1}));
      size_t next = 0;
      for (const char *element : out.elements())
        ASSERT_EQ(static_cast<int64_t>(load_bits(WIDEN_I64, element)),
                  wanted[next++ % wanted.size()]);
    }
  };
  expect(WIDEN_REDUCE_MAX, {kLarge + 1, kLarge}, {kLarge + 1});
  expect(WIDEN_REDUCE_ARGMIN, {INT64_MAX, INT64_MIN + 1, INT64_MIN}, {2});
  expect(WIDEN_REDUCE_SUM, {kLarge, 1}, {kLarge + 1});
  expect(WIDEN_REDUCE_SUM, {INT64_MIN + 1, -1}, {INT64_MIN});
  // Only the whole sum need fit.
  std::vector<int64_t> there_and_back(600, INT64_MAX);
  there_and_back.resize(1199, -INT64_MAX);
  expect(WIDEN_REDUCE_SUM, there_and_back, {INT64_MAX});
  expect(WIDEN_REDUCE_CUMSUM, {INT64_MIN, INT64_MAX, INT64_MAX}, {INT64_MIN, -1, INT64_MAX - 1});
}

TEST_P(Reduction, AnI64SumThatDoesNotFitIsRefused) {
  const auto expect_refused = [](widen_reduce_op op, const std::vector<int64_t> &line) {
    const ReduceProblem sum = reduction(op, lines_of_i64(line, 3, true), {1});
    sum.out.assign({7});
    widen_error error{};
    EXPECT_TRUE(refused(attempt(sum, context(2), error), error, WIDEN_COULD_OVERFLOW, "acc=f64"));
    EXPECT_EQ(sum.out.values(), std::vector<double>(sum.out.values().size(), 7));
  };
  expect_refused(WIDEN_REDUCE_SUM, {INT64_MAX, 1});
  expect_refused(WIDEN_REDUCE_SUM, {INT64_MIN, -1});
  expect_refused(WIDEN_REDUCE_SUM, std::vector<int64_t>(65536, int64_t{1} << 48));  // wraps to 0
  expect_refused(WIDEN_REDUCE_CUMSUM, {INT64_MAX, 1, -1});
}

TEST_P(Reduction, NarrowRunningProduct) {
  EXPECT_TRUE(
      line_gives(WIDEN_REDUCE_PROD, WIDEN_BF16, copies(256, 1 + 0x1p-7), 7.34375, WIDEN_BF16));
}

TEST_P(Reduction, ProductOverflowsMidway) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_PROD, WIDEN_F16, {512, 512, 0x1p-9, 0x1p-8}, 2, WIDEN_F16));
}

TEST_P(Reduction, OnlyTheWholeOfAProductCanLeaveTheRange) {
  std::vector<double> line(600, 0x1p100);
  for (size_t at = 1; at < line.size(); at += 2) line[at] = 0x1p-100;
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_PROD, WIDEN_F32, line, 1));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_PROD, WIDEN_F32, {0x1p100, -0x1p100, 0x1p-60}, -INFINITY));
  std::iota(line.begin(), line.end(), 0);
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_PROD, WIDEN_F32, line, 0));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_PROD, WIDEN_F64, line, 0));
}

TEST_P(Reduction, AMeanOfHugeValuesDoesNotOverflow) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_F32, {3e38F, 3e38F}, 3e38F));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_BF16, copies(8192, -0x1.8p127), -0x1.8p127));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_F64, {1e308, 1e308}, 1e308));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_F32, {3e38, 3e38, -INFINITY}, -INFINITY));
}

TEST_P(Reduction, WideRowsHaveRoomForBothPartsOfTheirPartials) {
  const Tensor ones = tensor_of(WIDEN_F64, {100, 1000}, {1});
  for (const widen_reduce_op op : {WIDEN_REDUCE_MEAN, WIDEN_REDUCE_PROD})
    EXPECT_TRUE(gives(reduction(op, ones, {0}), {1}));
}

TEST_P(Reduction, LongAlternatingProductStaysFinite) {
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_PROD, tensor_of(WIDEN_F32, {20000}, {4, 0.25})), {1}));
}

TEST_P(Reduction, PaddingChangesASum) {
  Random random(1);
  for (const widen_reduce_op op : {WIDEN_REDUCE_SUM, WIDEN_REDUCE_SUMSQ}) {
    std::vector<double> line = random_tensor(WIDEN_F32, {100}, random).values();
    const std::vector<double> unpadded = run(reduction(op, line_of(WIDEN_F32, line))).values();
    for (const size_t length : {128, 257, 5000}) {
      line.resize(length);
      EXPECT_TRUE(gives(reduction(op, line_of(WIDEN_F32, line)), unpadded));
    }
  }
}

TEST_P(Reduction, MeanOverflows) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_F16, copies(128, 1024), 1024, WIDEN_F16));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MEAN, WIDEN_I32, copies(4, 2e9), 2e9));
}

TEST_P(Reduction, SquaresOverflow) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUMSQ, WIDEN_F16, copies(5, 300), 450000));
}

TEST_P(Reduction, NarrowIntegerLanesHoldTheWorstCase) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUM, WIDEN_I8, copies(8200, -128), -128 * 8200));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUM, WIDEN_U8, copies(8200, 255), 255 * 8200));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUMSQ, WIDEN_I8, copies(8200, -128), 128 * 128 * 8200));
}

TEST_P(Reduction, MaxStartsAtZero) {
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MAX, WIDEN_F32, copies(19, -3), -3));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MAX, WIDEN_I8, copies(19, -3), -3));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_MAX, WIDEN_F32, copies(19, -INFINITY), -INFINITY));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMAX, WIDEN_I8, copies(300, -128), 0));
}

TEST_P(Reduction, IndexCountedInStorageOrder) {
  const Tensor fortran = Tensor(WIDEN_F32, {2, 3}, {1, 2}).assign({0, 9, 0, 0, 0, 0});
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_ARGMAX, fortran), {1}));
}

TEST_P(Reduction, NanLost) {
  for (size_t position = 0; position < 37; ++position) {
    std::vector<double> line(37);
    std::iota(line.begin(), line.end(), 0);
    line[position] = position % 2 == 0 ? NAN : -NAN;
    for (const widen_type type : {WIDEN_F32, WIDEN_F16}) {
      EXPECT_TRUE(line_gives(WIDEN_REDUCE_MAX, type, line, NAN));
      EXPECT_TRUE(line_gives(WIDEN_REDUCE_MIN, type, line, NAN));
    }
  }
}

TEST_P(Reduction, SignOfZeroFollowsPosition) {
  for (size_t position = 0; position < 37; ++position) {
    std::vector<double> line = copies(37, -0.0);
    line[position] = 0.0;
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_MAX, WIDEN_F32, line, 0.0));
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMAX, WIDEN_F32, line, 0));
    for (double &value : line) value = -value;
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_MIN, WIDEN_F32, line, -0.0));
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMIN, WIDEN_F32, line, 0));
  }
}

TEST_P(Reduction, SumsStartAtPositiveZero) {
  for (const size_t length : {1, 16, 256}) {
    const std::vector<double> line = copies(length, -0.0);
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_SUM, WIDEN_F32, line, 0.0));
    EXPECT_TRUE(line_gives(WIDEN_REDUCE_CUMSUM, WIDEN_F32, line, 0.0));
  }
}

TEST_P(Reduction, LaterTieWins) {
  std::vector<double> line = copies(70, 0);
  line[14] = line[17] = line[65] = 9;
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMAX, WIDEN_F32, line, 14));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMAX, WIDEN_I8, line, 14));
  line[30] = line[33] = NAN;
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMAX, WIDEN_F32, line, 30));
  EXPECT_TRUE(line_gives(WIDEN_REDUCE_ARGMIN, WIDEN_F32, line, 30));
}

TEST_P(Reduction, NoElements) {
  const Tensor empty(WIDEN_F32, {0, 3});
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_SUM, empty, {0}), {0}));
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_PROD, empty, {0}), {1}));
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_MEAN, empty, {0}), {NAN}));
  EXPECT_TRUE(run(reduction(WIDEN_REDUCE_MAX, empty, {1})).canaries_intact());
  const Tensor many_empty(WIDEN_F32, {1 << 25, 0, 1 << 25});
  EXPECT_NO_THROW(run(reduction(WIDEN_REDUCE_CUMSUM, many_empty, {1})));
}

TEST_P(Reduction, IgnoresTheCallersRoundingMode) {
  Random random(2);
  const ReduceProblem sum =
      reduction(WIDEN_REDUCE_SUM, random_tensor(WIDEN_F32, {3, 1000}, random), {1});
  const Tensor nearest = run(sum).clone();
  fesetround(FE_UPWARD);
  run(sum);
  EXPECT_EQ(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  EXPECT_EQ(difference(sum.out, nearest), "");
}

// Correct bits never change. These values come from the NumPy code in docs/reductions.md.
TEST_P(Reduction, BitsOfTheFixedOrder) {
  std::vector<double> line(70001);
  for (size_t i = 0; i < line.size(); ++i) {
    line[i] = (i % 3 == 0 ? -2.0 : 1.0) / static_cast<double>(i % 1009 + 1);
  }
  const Tensor in = line_of(WIDEN_F32, line);
  EXPECT_TRUE(gives(reduction(WIDEN_REDUCE_SUM, in), {-0x1.74c9d8p+0}));
  EXPECT_EQ(run(reduction(WIDEN_REDUCE_CUMSUM, in)).values().back(), -0x1.74c9bap+0);
}

}  // namespace
}  // namespace widen::test
