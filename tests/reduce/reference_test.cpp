// The reference against exact arithmetic, and the calls that are refused.
#include <algorithm>
#include <cmath>

#include "runtime/ops/entry_points.h"
#include "tests/support/formats.h"
#include "tests/support/reductions.h"

namespace widen::test {
namespace {

std::vector<double> by_reference(widen_reduce_op op, const Tensor &in, widen_type out = 0) {
  const ReduceProblem problem = reduction(op, in, {0}, out);
  return Judge(problem).expected().values();
}

// The documented bound, as a share of the sum of the terms' magnitudes.
Real share_lost(int64_t length) {
  int roundings = 1;
  for (int64_t covered = 1; covered < length; covered *= 16) roundings += 15;
  return roundings * 0x1p-24L / (1 - roundings * 0x1p-24L);
}

// The terms are multiples of 2^-26, and their sums are below 2^20, so a Real adds them exactly.
TEST(ReduceReference, SumsKeepTheErrorBound) {
  Random random(1);
  for (const int64_t length : {1, 2, 17, 256, 257, 5000, 70000}) {
    for (const widen_type type : {WIDEN_F32, WIDEN_F16, WIDEN_BF16}) {
      const Tensor in = random_tensor(type, {length}, random);
      const std::vector<double> values = in.values();
      const std::vector<double> running = by_reference(WIDEN_REDUCE_CUMSUM, in);
      Real sum = 0;
      Real magnitudes = 0;
      Real squares = 0;
      for (int64_t i = 0; i < length; ++i) {
        sum += values[i];
        magnitudes += std::abs(values[i]);
        squares += values[i] * values[i];
        ASSERT_LE(std::abs(running[i] - sum), share_lost(i + 1) * magnitudes) << i;
      }
      const Real share = share_lost(length);
      EXPECT_LE(std::abs(by_reference(WIDEN_REDUCE_SUM, in)[0] - sum), share * magnitudes);
      if (type == WIDEN_F32) continue;  // a Real would round the sum of their squares
      EXPECT_LE(std::abs(by_reference(WIDEN_REDUCE_SUMSQ, in)[0] - squares), share * squares);
    }
  }
}

TEST(ReduceReference, ExactResultsAreRoundedOnce) {
  Random random(2);
  for (widen_type type = 1; type <= WIDEN_I64; ++type) {
    const Tensor in = random_tensor(type, {4099}, random, Values::kSmall);
    Real sum = 0;
    Real squares = 0;
    for (const double value : in.values()) {
      sum += value;
      squares += value * value;
    }
    for (widen_type out = 1; out <= WIDEN_I64; ++out) {
      SCOPED_TRACE(std::string(info(type).name) + " to " + info(out).name);
      const double mean = static_cast<double>(sum) / 4099;
      EXPECT_EQ(by_reference(WIDEN_REDUCE_SUM, in, out)[0], nearest(out, sum));
      EXPECT_EQ(by_reference(WIDEN_REDUCE_CUMSUM, in, out).back(), nearest(out, sum));
      EXPECT_EQ(by_reference(WIDEN_REDUCE_SUMSQ, in, out)[0], nearest(out, squares));
      EXPECT_EQ(by_reference(WIDEN_REDUCE_MEAN, in, out)[0], nearest(out, mean));
    }
  }
}

// The second square lies on a tie, which the first breaks only if the addition is fused.
TEST(ReduceReference, SquaresAreFusedIntoTheirLane) {
  std::vector<double> line(17);
  line[0] = 0x1p-30;
  line[16] = 1 + 0x1p-12;
  EXPECT_EQ(by_reference(WIDEN_REDUCE_SUMSQ, line_of(WIDEN_F32, line))[0], 1 + 0x1p-11 + 0x1p-23);
}

TEST(ReduceReference, CumsumNeverFallsAndIgnoresWhatFollows) {
  Random random(3);
  std::vector<double> line = random_tensor(WIDEN_F32, {9000}, random).values();
  for (double &value : line) value = value < 0 ? 0 : std::ldexp(value, -random.between(0, 20));
  const std::vector<double> all = by_reference(WIDEN_REDUCE_CUMSUM, line_of(WIDEN_F32, line));
  for (size_t i = 1; i < all.size(); ++i) {
    ASSERT_TRUE(line[i] == 0 ? all[i] == all[i - 1] : all[i] >= all[i - 1]) << i;
  }
  line.resize(4100);
  const std::vector<double> start = by_reference(WIDEN_REDUCE_CUMSUM, line_of(WIDEN_F32, line));
  EXPECT_TRUE(std::equal(start.begin(), start.end(), all.begin()));
}

class ReduceRefusal : public testing::Test {
 protected:
  ReduceProblem problem_ = reduction(WIDEN_REDUCE_SUM, tensor_of(WIDEN_F32, {2, 3}, {1}), {1});

  using Change = void (*)(widen_reduce_args &);

  testing::AssertionResult says(const std::string &cause, Change change = nullptr,
                                widen_status wanted = WIDEN_INVALID_ARGUMENT) {
    const widen_context context = make_context(WIDEN_TARGET_HOST);
    widen_reduce_args args = problem_.args(context);
    if (change != nullptr) change(args);
    const Tensor before = problem_.out.clone();
    widen_error error{};
    const widen_status status = reduce(with_reference(), &args, &error);
    EXPECT_EQ(difference(problem_.out, before), "");
    return refused(status, error, wanted, cause);
  }
};

TEST_F(ReduceRefusal, Axes) {
  EXPECT_TRUE(says("axes is NULL", [](auto &args) { args.axes = nullptr; }));
  EXPECT_TRUE(says("axis_count is -1", [](auto &args) { args.axis_count = -1; }));
  problem_.axes = {1, -1};
  EXPECT_TRUE(says("axis 1 is repeated"));
  problem_.axes = {2};
  EXPECT_TRUE(says("axis 2 does not exist: in has rank 2, so use -2 to 1"));
  problem_.axes = {INT32_MIN};
  EXPECT_TRUE(says("does not exist"));
  problem_.axes = {};
  EXPECT_TRUE(says("one axis, not 2", [](auto &args) { args.op = WIDEN_REDUCE_CUMSUM; }));
}

TEST_F(ReduceRefusal, OpsAndTypes) {
  EXPECT_TRUE(says("op is 0", [](auto &args) { args.op = 0; }));
  EXPECT_TRUE(says("accumulator is 99", [](auto &args) { args.accumulator = 99; }));
  EXPECT_TRUE(says("these can: f64, f32", [](auto &args) { args.accumulator = WIDEN_I64; }));
  EXPECT_TRUE(says("gives an index", [](auto &args) { args.op = WIDEN_REDUCE_ARGMAX; }));
  problem_.op = WIDEN_REDUCE_MAX;
  EXPECT_TRUE(says("no accumulator", [](auto &args) { args.accumulator = WIDEN_F32; }));
  problem_.in = Tensor(WIDEN_I64, {2, 3});
  problem_.op = WIDEN_REDUCE_MEAN;
  EXPECT_TRUE(says("these can: f64", [](auto &args) { args.accumulator = WIDEN_I64; }));
}

TEST_F(ReduceRefusal, Tensors) {
  EXPECT_TRUE(says("in.data is NULL", [](auto &args) { args.in.data = nullptr; }));
  EXPECT_TRUE(says("out overlaps in", [](auto &args) { args.out.data = args.in.data; }));
  problem_.axes = {0};
  EXPECT_TRUE(says("out has shape [2], but this sum of [2, 3] gives [3] or [1, 3]"));
  problem_ = reduction(WIDEN_REDUCE_MAX, Tensor(WIDEN_F32, {2, 0}), {1});
  EXPECT_TRUE(says("max needs at least one element"));
}

TEST_F(ReduceRefusal, LengthsThatCouldOverflow) {
  const auto repeated = [](widen_type type, const Shape &shape) {
    return tensor_of(type, {}, {1}).broadcast_to(shape);
  };
  problem_ = reduction(WIDEN_REDUCE_SUM, repeated(WIDEN_I32, {641, 6700417}));  // 2^32 + 1
  EXPECT_TRUE(says("could overflow i64, which allows 4294967296", nullptr, WIDEN_COULD_OVERFLOW));
  problem_ = reduction(WIDEN_REDUCE_SUMSQ, repeated(WIDEN_I8, {131072}));
  problem_.accumulator = WIDEN_I32;
  EXPECT_TRUE(says("allows 131071; use acc=i64", nullptr, WIDEN_COULD_OVERFLOW));
  problem_ = reduction(WIDEN_REDUCE_ARGMAX, repeated(WIDEN_F32, {257}), {}, WIDEN_U8);
  EXPECT_TRUE(says("allows 256; use out=i64", nullptr, WIDEN_COULD_OVERFLOW));
}

}  // namespace
}  // namespace widen::test
