#include <gtest/gtest.h>

// A run in which every test was skipped tells CTest so, and one that found no test fails.
int main(int argc, char **argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest &tests = *testing::UnitTest::GetInstance();
  if (status != 0 || tests.successful_test_count() > 0) return status;
  return tests.skipped_test_count() > 0 ? kSkipped : 1;
}
