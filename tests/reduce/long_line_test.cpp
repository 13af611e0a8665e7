// Lines long enough to stall a plain sum, and offsets past 32 bits. Pages that are only read stay
// the system's one page of zeros, so these need little memory.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/ops/entry_points.h"
#include "tests/support/reductions.h"

namespace widen::test {
namespace {

class LongLine : public OnEveryTarget {
 protected:
  void SetUp() override {
    OnEveryTarget::SetUp();
    if (GetParam() == WIDEN_TARGET_REFERENCE) GTEST_SKIP() << "the reference would take minutes";
  }

  static void reduce_to(widen_reduce_op op, widen_tensor in, widen_tensor out,
                        const std::vector<int32_t> &axes = {}, int32_t threads = 3) {
    const widen_context threaded = context(threads);
    const widen_reduce_args args{
        sizeof(args), &threaded,     in,          out,
        op,           WIDEN_NO_TYPE, axes.data(), static_cast<int32_t>(axes.size())};
    widen_error error{};
    ASSERT_EQ(reduce(library_under_test(), &args, &error), WIDEN_OK) << error.message;
  }

  // Valid for as long as `shape` and `strides` are.
  static widen_tensor view(void *data, widen_type type, const Shape &shape,
                           const Shape &strides = {}) {
    return {data,
            type,
            static_cast<int32_t>(shape.size()),
            shape.data(),
            strides.empty() ? nullptr : strides.data(),
            WIDEN_DEVICE_CPU};
  }
};
WIDEN_ON_EVERY_TARGET(LongLine);

TEST_P(LongLine, SumStallsOnTheOuterAxis) {
  constexpr int64_t kRows = (1 << 24) + 4096;
  static std::vector<float> ones(2 * kRows, 1);
  std::vector<float> sums(2);
  reduce_to(WIDEN_REDUCE_SUM, view(ones.data(), WIDEN_F32, {kRows, 2}),
            view(sums.data(), WIDEN_F32, {2}), {0});
  EXPECT_EQ(sums, std::vector<float>(2, 16781312));
}

TEST_P(LongLine, HundredMillionUniformValues) {
  constexpr int64_t kLength = 100'000'000;
  struct Sample {
    std::vector<float> values = std::vector<float>(kLength), running = values;
    uint64_t units = 0;  // of 2^-24, so their sum is exact
    Sample() {
      uint64_t state = 1;
      for (float *value = values.data(), *end = value + kLength; value < end; ++value) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        units += state >> 40;
        *value = static_cast<float>(static_cast<int32_t>(state >> 40)) * 0x1p-24F;
      }
    }
  };
  static Sample sample;
  const double exact = static_cast<double>(sample.units) * 0x1p-24;
  const Shape shape{kLength};
  const widen_tensor in = view(sample.values.data(), WIDEN_F32, shape);
  float sum = 0;
  sample.running.back() = 0;
  reduce_to(WIDEN_REDUCE_SUM, in, view(&sum, WIDEN_F32, {}));
  reduce_to(WIDEN_REDUCE_CUMSUM, in, view(sample.running.data(), WIDEN_F32, shape));
  EXPECT_NEAR(sum, exact, 1e-6 * exact);
  EXPECT_NEAR(sample.running.back(), exact, 1e-6 * exact);
}

TEST_P(LongLine, IndexPast32Bits) {
  constexpr int64_t kRow = int64_t{1} << 30;
  static const GuardedMemory memory(3 * kRow);
  memory.data()[2 * kRow + 5] = 1;
  int64_t result = 0;
  reduce_to(WIDEN_REDUCE_ARGMAX, view(memory.data(), WIDEN_I8, {3, kRow}),
            view(&result, WIDEN_I64, {}));
  EXPECT_EQ(result, 2147483653);
}

// A long selection first seeks the best block in each half of a chunk. The first extreme lies at an
// edge of those, and is equalled in each part after it.
TEST_P(LongLine, SearchFindsTheFirstExtreme) {
  const auto check = [](auto usual, auto extreme, auto equal, widen_reduce_op op, widen_type type) {
    for (const auto &[bytes, threads] : {std::pair{1 << 20, 1}, {17 << 20, 1}, {17 << 20, 2}}) {
      const int64_t block = 8192 / std::min<int64_t>(sizeof(usual), 4);
      const int64_t body = bytes / sizeof(usual);
      const int64_t length = body + block + 77;
      std::vector<decltype(usual)> line(length, usual);
      const auto found = [&, threads = threads] {
        int64_t index = -1;
        reduce_to(op, view(line.data(), type, {length}), view(&index, WIDEN_I64, {}), {}, threads);
        return index;
      };
      EXPECT_EQ(found(), 0);
      int64_t later = length - 1;
      for (const int64_t first : {length - 1, body + block, body, body - 1, body / 2 + block,
                                  body / 2, body / 2 - 1, block, block - 1, int64_t{1}}) {
        line[later] = equal;
        line[later = first] = extreme;
        EXPECT_EQ(found(), first) << info(type).name << " of " << length << ", threads " << threads;
      }
    }
  };
  check(int8_t{-128}, int8_t{5}, int8_t{5}, WIDEN_REDUCE_ARGMAX, WIDEN_I8);
  check(1.0F, 0.0F, -0.0F, WIDEN_REDUCE_ARGMIN, WIDEN_F32);
  check(uint16_t{0x7F80}, uint16_t{0xFF81}, uint16_t{0x7FFF}, WIDEN_REDUCE_ARGMAX, WIDEN_BF16);
  check(-1.0, -0.0, 0.0, WIDEN_REDUCE_ARGMAX, WIDEN_F64);
}

TEST_P(LongLine, SearchEqualsTheReference) {
  Random random(1);
  for (const widen_type type : {WIDEN_F32, WIDEN_F64}) {
    const Tensor in = random_tensor(type, {2, (1 << 20) / info(type).bytes() + 3001}, random);
    for (const widen_reduce_op op : {WIDEN_REDUCE_MIN, WIDEN_REDUCE_MAX, WIDEN_REDUCE_ARGMAX}) {
      EXPECT_TRUE(equals_reference(reduction(op, in, {1})));
    }
  }
}

// Each line is far from the next, or each position is; by a stride that fits 32 bits, or not.
TEST_P(LongLine, OffsetsPast32Bits) {
  constexpr int64_t kNear = 300;
  for (const Shape &far :
       {Shape{3, (int64_t{1} << 30) + 64}, Shape{40, (1 << 26) + 64}, Shape{2, int64_t{1} << 31}}) {
    const Shape shape{far[0], kNear};
    const Shape strides{far[1], 1};
    const GuardedMemory memory((far[0] - 1) * far[1] + kNear);
    const GuardedMemory far_out(memory.size());
    Random random(1);
    const Tensor dense = random_tensor(WIDEN_I8, shape, random, Values::kSmall);
    const char *rows = dense.elements().front();
    for (int64_t row = 0; row < far[0]; ++row)
      memcpy(memory.data() + row * far[1], rows + row * kNear, kNear);
    const widen_tensor in = view(memory.data(), WIDEN_I8, shape, strides);
    for (const int32_t axis : {0, 1}) {
      const ReduceProblem sum = reduction(WIDEN_REDUCE_SUM, dense, {axis});
      const Judge right_sum(sum);
      reduce_to(WIDEN_REDUCE_SUM, in, sum.out.c_tensor(), {axis});
      EXPECT_EQ(difference(sum.out, right_sum.expected()), "");

      const ReduceProblem scan = reduction(WIDEN_REDUCE_CUMSUM, dense, {axis}, WIDEN_I8);
      const Judge right_scan(scan);
      const char *wanted = right_scan.expected().elements().front();
      reduce_to(WIDEN_REDUCE_CUMSUM, in, view(far_out.data(), WIDEN_I8, shape, strides), {axis});
      for (int64_t row = 0; row < far[0]; ++row) {
        EXPECT_EQ(memcmp(far_out.data() + row * far[1], wanted + row * kNear, kNear), 0) << row;
      }
    }
  }
}

}  // namespace
}  // namespace widen::test
