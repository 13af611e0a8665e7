// The overlap checks against a list of every byte.
#include "runtime/core/overlap.h"

#include <algorithm>
#include <set>

#include "tests/support/support.h"

namespace widen::test {
namespace {

View draw_view(char *middle, Random &random) {
  View view;
  view.type = random.pick({WIDEN_I8, WIDEN_F16, WIDEN_F32, WIDEN_F64});
  view.data = middle + random.between(-12, 12) * info(view.type).bytes();
  view.rank = static_cast<int>(random.between(0, 3));
  for (int axis = 0; axis < view.rank; ++axis) {
    view.shape[axis] = random.one_in(30) ? 0 : random.between(1, 4);
    view.strides[axis] = view.shape[axis] > 1 ? random.between(-13, 13) : 0;
  }
  return view;
}

std::set<char *> bytes_of(const View &view) {
  std::set<char *> bytes;
  for (int64_t index = 0; index < view.elements(); ++index) {
    char *element = view.at(view.offset_of(index, view.rank));
    for (int byte = 0; byte < info(view.type).bytes(); ++byte) bytes.insert(element + byte);
  }
  return bytes;
}

TEST(Overlap, IsExactOnSeededViews) {
  constexpr int kCases = 10000;
  std::vector<double> memory(1024);
  char *middle = reinterpret_cast<char *>(&memory[512]);
  Random random(1);
  int with_input = 0;
  int with_itself = 0;
  for (int index = 0; index < kCases; ++index) {
    const View out = draw_view(middle, random);
    const View input = draw_view(middle, random);
    const std::set<char *> written = bytes_of(out);
    const std::set<char *> read = bytes_of(input);
    const bool shares =
        std::any_of(read.begin(), read.end(), [&](char *byte) { return written.count(byte) > 0; });
    const bool repeats =
        static_cast<int64_t>(written.size()) < out.elements() * info(out.type).bytes();
    ASSERT_EQ(check_no_overlap(out, input, "a", nullptr) != WIDEN_OK, shares) << "case " << index;
    ASSERT_EQ(check_no_self_overlap(out, nullptr) != WIDEN_OK, repeats) << "case " << index;
    with_input += shares ? 1 : 0;
    with_itself += repeats ? 1 : 0;
  }
  for (const int count : {with_input, with_itself}) {
    EXPECT_GT(count, kCases / 20);
    EXPECT_LT(count, kCases / 2);
  }
}

TEST(Overlap, BlocksOfAHugeMatrixAreToldApart) {
  constexpr int64_t kHalf = int64_t{1} << 26;
  const GuardedMemory row(2 * kHalf);
  const auto block = [&](int64_t column) {
    return View{row.data() + column, WIDEN_I8, 2, {kHalf, kHalf}, {2 * kHalf, 1}};
  };
  EXPECT_EQ(check_no_self_overlap(block(0), nullptr), WIDEN_OK);
  EXPECT_EQ(check_no_overlap(block(0), block(kHalf), "a", nullptr), WIDEN_OK);
  EXPECT_EQ(check_no_overlap(block(0), block(kHalf - 1), "a", nullptr), WIDEN_INVALID_ARGUMENT);
}

// Columns 0 and 1 of a tall matrix, against columns 2 and 3 of every second or third row.
TEST(Overlap, RowsAtDifferentStepsAreToldApart) {
  constexpr int64_t kRows = 60'000'000;
  const GuardedMemory matrix(4 * kRows);
  const auto columns = [&](int64_t first, int64_t step) {
    char *start = matrix.data() + (step > 1 ? kRows * 2 : 0) + first;
    return View{start, WIDEN_I8, 2, {step > 1 ? kRows / 2 / step : kRows, 2}, {4 * step, 1}};
  };
  for (const int64_t step : {2, 3}) {
    widen_error error{};
    EXPECT_EQ(check_no_overlap(columns(2, step), columns(0, 1), "a", &error), WIDEN_OK)
        << error.message;
    EXPECT_TRUE(refused(check_no_overlap(columns(1, step), columns(0, 1), "a", &error), error,
                        WIDEN_INVALID_ARGUMENT, "out overlaps a"));
  }
}

}  // namespace
}  // namespace widen::test
