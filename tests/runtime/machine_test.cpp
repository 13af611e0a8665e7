// What the runtime makes of the CPU, and of the limits that the system sets.
#include <sched.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/core/selection.h"
#include "runtime/core/thread_count.h"
#include "runtime/system/linux.h"
#include "tests/support/scratch_files.h"
#include "tests/support/support.h"

namespace widen::test {
namespace {

constexpr TargetSet kAvx2 = target_bit(WIDEN_TARGET_X86_AVX2);
constexpr TargetSet kAvx512 = kAvx2 | target_bit(WIDEN_TARGET_X86_AVX512);
constexpr TargetSet kVnni = kAvx512 | target_bit(WIDEN_TARGET_X86_AVX512_VNNI);
constexpr TargetSet kDot = kVnni | target_bit(WIDEN_TARGET_X86_AVX512_DOT);
constexpr uint32_t kAll = UINT32_MAX;

TEST(Dispatch, DoesNotTrustCpuidAlone) {
  EXPECT_EQ(x86_targets({kAll, kAll, kAll, kAll, kAll, 0xE7}), kDot);
  EXPECT_EQ(x86_targets({kAll, kAll, kAll, kAll, kAll, 0x7}), kAvx2);
  EXPECT_EQ(x86_targets({kAll, kAll, kAll, kAll, kAll, 0x3}), 0);
}

TEST(Dispatch, EachArmSetNeedsTheOnesBelowIt) {
  constexpr TargetSet kNeon = target_bit(WIDEN_TARGET_ARM_NEON);
  constexpr TargetSet kNeonDot = kNeon | target_bit(WIDEN_TARGET_ARM_NEON_DOT);
  EXPECT_EQ(arm_targets({true, true, true}), kNeonDot | target_bit(WIDEN_TARGET_ARM_NEON_I8MM));
  EXPECT_EQ(arm_targets({true, true, false}), kNeonDot);
  EXPECT_EQ(arm_targets({false, true, true}), kNeon);
  EXPECT_EQ(arm_targets({true, false, true}), kNeon);
}

TEST(Dispatch, EachMissingFeatureLowersTheInstructionSet) {
  const auto without = [](uint32_t X86Report::*word, int bit) {
    X86Report report = {kAll, kAll, kAll, kAll, kAll, 0xE7};
    report.*word &= ~(1U << bit);
    return x86_targets(report);
  };
  EXPECT_EQ(without(&X86Report::leaf1_ecx, 12), 0) << "FMA";
  EXPECT_EQ(without(&X86Report::leaf1_ecx, 29), 0) << "F16C";
  EXPECT_EQ(without(&X86Report::leaf7_ebx, 5), 0) << "AVX2";
  EXPECT_EQ(without(&X86Report::leaf7_ebx, 30), kAvx2) << "AVX512BW";
  EXPECT_EQ(without(&X86Report::leaf7_ecx, 1), kAvx512) << "AVX512VBMI";
  EXPECT_EQ(without(&X86Report::leaf7_ecx, 11), kAvx512) << "AVX512VNNI";
  EXPECT_EQ(without(&X86Report::leaf7_1_eax, 5), kVnni) << "AVX512BF16";
}

// The emulated runs name the instruction set that their CPU should get.
TEST(Dispatch, HostIsTheBestInstructionSetOfThisCpu) {
  const Kernel &kernel = kCatalogue.kernels[0];
  Selection selection;
  ASSERT_EQ(select_code(kernel, WIDEN_TARGET_HOST, selection, nullptr), WIDEN_OK);
  const widen_target picked =
      selection.code != nullptr ? selection.code->target : WIDEN_TARGET_REFERENCE;
  EXPECT_EQ(picked, best_available_target());
  if (const char *expected = getenv("WIDEN_TEST_EXPECTED_HOST")) {
    EXPECT_STREQ(target_info(picked).name, expected);
  }
}

TEST(Dispatch, ATargetThatTheMachineLacksIsRefused) {
  const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {2, 2, 2});
  for (const TargetInfo &target : kTargets) {
    if (is_available(target.target)) continue;
    widen_error error{};
    EXPECT_TRUE(refused(gemm.run(kCatalogue, make_context(target.target), &error), error,
                        WIDEN_TARGET_UNAVAILABLE, target.name));
  }
}

class Cgroup : public testing::Test {
 protected:
  void write(const std::string &name, const std::string &text) const {
    std::filesystem::create_directories((folder_.path / name).parent_path());
    save(folder_.path / name, text);
  }
  int32_t limit() const {
    return os::cgroup_cpu_limit((folder_.path / "membership").c_str(), folder_.path.c_str());
  }
  bool has_unequal_cores() const { return os::has_unequal_capacities(folder_.path.c_str()); }

 private:
  ScratchFolder folder_;
};
using Capacities = Cgroup;

TEST_F(Capacities, TellAPhonesCoresFromNearlyEqualOnes) {
  EXPECT_FALSE(has_unequal_cores());
  write("cpu0/cpu_capacity", "1024\n");
  write("cpu1/cpu_capacity", "980\n");
  EXPECT_FALSE(has_unequal_cores());
  write("cpu2/cpu_capacity", "414\n");
  EXPECT_TRUE(has_unequal_cores());
}

TEST_F(Cgroup, Version2TakesTheTightestAncestorAndRoundsUp) {
  EXPECT_EQ(limit(), 0);
  write("membership", "0::/outer/inner\n");
  write("outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(limit(), 0);
  write("outer/cpu.max", "250000 100000\n");
  write("cpu.max", "800000 100000\n");
  EXPECT_EQ(limit(), 3);
}

TEST_F(Cgroup, Version1ReadsTheCpuController) {
  write("membership", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(limit(), 0);
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(limit(), 1);
}

// The default is read once, so each of these runs in a fresh process.
[[noreturn]] void exit_with_default_threads(const char *setting, bool on_one_cpu = false) {
  setenv("WIDEN_NUM_THREADS", setting, 1);
  unsetenv("OMP_NUM_THREADS");
  if (on_one_cpu) {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
  }
  int32_t threads = 0;
  widen_error error{};
  default_thread_count(threads, &error);
  fputs(error.message, stderr);
  _Exit(threads);
}

TEST(DefaultThreadsDeathTest, FollowTheVariableAndThenTheAffinity) {
  if (is_emulated()) GTEST_SKIP() << "an emulated program cannot start itself";
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  EXPECT_EXIT(exit_with_default_threads("5"), testing::ExitedWithCode(5), "");
  EXPECT_EXIT(exit_with_default_threads("", true), testing::ExitedWithCode(1), "");
  EXPECT_EXIT(exit_with_default_threads("5x"), testing::ExitedWithCode(0),
              "WIDEN_NUM_THREADS is '5x'");
}

TEST(DefaultThreadsDeathTest, ABadSettingStopsEvenTheSmallestProduct) {
  if (is_emulated()) GTEST_SKIP() << "an emulated program cannot start itself";
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto multiply = [] {
    setenv("WIDEN_NUM_THREADS", "x", 1);
    const GemmProblem gemm = random_product(WIDEN_F32, WIDEN_F32, {4, 4, 4});
    _Exit(gemm.run(library_under_test(), make_context(WIDEN_TARGET_HOST, 0), nullptr));
  };
  EXPECT_EXIT(multiply(), testing::ExitedWithCode(WIDEN_INVALID_ARGUMENT), "");
}

}  // namespace
}  // namespace widen::test
