// Every kernel of libwiden.a against the reference, as `widen verify` checks it.
#include <algorithm>
#include <map>

#include "tests/support/support.h"

namespace widen::test {
namespace {

using KernelOnTarget = std::tuple<int, widen_target>;

// All instruction sets run together, so that the reference runs once.
const std::vector<Verdict> &verdicts_of(int kernel) {
  static std::map<int, std::vector<Verdict>> known;
  if (known.count(kernel) == 0) {
    Options options;
    if (is_emulated()) options.cases = kLargeEvery;
    // Each kernel gets shapes of its own.
    options.seed += kernel * kLargeEvery * 1000;
    report_crashes();
    known[kernel] = verify_kernel(kCatalogue.kernels[kernel], options);
  }
  return known[kernel];
}

std::vector<KernelOnTarget> every_set_of_every_kernel() {
  std::vector<KernelOnTarget> all;
  for (int kernel = 0; kernel < kCatalogue.count; ++kernel) {
    for (const widen_target target : cpu_targets()) {
      if (target != WIDEN_TARGET_REFERENCE) all.emplace_back(kernel, target);
    }
  }
  return all;
}

class Catalogue : public testing::TestWithParam<KernelOnTarget> {};

TEST_P(Catalogue, EqualsTheReference) {
  const widen_target target = std::get<1>(GetParam());
  if (!is_available(target)) GTEST_SKIP() << "needs " << target_info(target).needs;
  if (!kCatalogue.kernels->has_code_for(target)) GTEST_SKIP() << "left to `make test-all`";
  const std::vector<Verdict> &verdicts = verdicts_of(std::get<0>(GetParam()));
  const auto found = std::find_if(verdicts.begin(), verdicts.end(),
                                  [&](const Verdict &each) { return each.target == target; });
  ASSERT_TRUE(found != verdicts.end()) << "libwiden.a lacks this instruction set";
  EXPECT_EQ(found->outcome, Verdict::kPassed) << found->detail;
}

std::string name_of(const testing::TestParamInfo<KernelOnTarget> &each) {
  const auto [kernel, target] = each.param;
  return test_name(std::string(spec_text(kCatalogue.kernels[kernel].spec).c_str()) + " on " +
                   target_info(target).name);
}

INSTANTIATE_TEST_SUITE_P(, Catalogue, testing::ValuesIn(every_set_of_every_kernel()), name_of);

// A problem whose kernel is the reference and then `damage`.
struct Damaged : GemmProblem {
  void (*damage)(const Tensor &out);

  widen_status run(const Library &library, const widen_context &context,
                   widen_error *error) const override {
    const widen_status status = GemmProblem::run(library, context, error);
    damage(out);
    return status;
  }
};

std::string fault_after(void (*damage)(const Tensor &out)) {
  Damaged problem;
  static_cast<GemmProblem &>(problem) =
      product(tensor_of(WIDEN_F32, {2, 1}, {0, 3}), tensor_of(WIDEN_F32, {1, 2}, {1}));
  problem.out = Tensor(WIDEN_F32, {2, 2}, {3, 1});
  problem.damage = damage;
  return Judge(problem).fault(with_reference(), make_context(WIDEN_TARGET_REFERENCE));
}

TEST(Verifier, NoticesOneBitTheSignOfZeroAndAStrayWrite) {
  EXPECT_EQ(fault_after([](const Tensor &) {}), "");
  EXPECT_TRUE(contains(fault_after([](const Tensor &out) { out.elements()[3][0] ^= 1; }),
                       "out[1, 1] is 3.0000002384185791 (0x40400001), expected 3"));
  EXPECT_TRUE(contains(fault_after([](const Tensor &out) { out.elements()[0][3] ^= '\x80'; }),
                       "out[0, 0] is -0"));
  EXPECT_TRUE(contains(fault_after([](const Tensor &out) { out.elements()[1][4] = 0; }),
                       "outside the output"));
}

TEST(Verifier, GivesTheCommandThatRepeatsAFailureAndSkipsWhatCannotRun) {
  if (best_available_target() == WIDEN_TARGET_REFERENCE)
    GTEST_SKIP() << "no instruction set runs here";
  Kernel idle = kCatalogue.kernels[0];
  TargetCode code = idle.codes[0];
  for (Pipeline &pipeline : code.pipelines) pipeline = [](void **) { return 0; };
  idle.codes = &code;
  idle.code_count = 1;
  Options options;
  options.targets = {code.target, WIDEN_TARGET_VULKAN};
  const std::vector<Verdict> verdicts = verify_kernel(idle, options);
  EXPECT_EQ(verdicts[0].outcome, Verdict::kFailed);
  EXPECT_TRUE(contains(verdicts[0].detail, std::string("repeat: widen verify '") +
                                               spec_text(idle.spec).c_str() + "' --target " +
                                               target_info(code.target).name));
  EXPECT_EQ(verdicts[1].outcome, Verdict::kSkipped);
}

}  // namespace
}  // namespace widen::test
