// What the test programs share. Needs no Halide.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "apps/harness/cast/problem.h"
#include "apps/harness/compare.h"
#include "apps/harness/gemm/problem.h"
#include "apps/harness/values.h"
#include "apps/harness/verifier.h"

namespace widen::test {

using namespace harness;

// Each program defines where its kernels come from.
Library library_under_test();

// The reference, and every instruction set of this CPU's family, whether the CPU has it or not.
std::vector<widen_target> cpu_targets();

// The target that WIDEN_TEST_GPU names, or else WIDEN_TARGET_HOST.
widen_target gpu_under_test();
// That GPU alone, or else cpu_targets().
std::vector<widen_target> targets_under_test();

// Under an emulator, which sets WIDEN_TEST_EXPECTED_HOST, the long sweeps take a sample.
bool is_emulated();

// `text`, with an underscore for each character that a test's name cannot hold.
std::string test_name(std::string text);

testing::AssertionResult contains(const std::string &text, const std::string &part);

// Whether a call gave the status `wanted`, with a message that holds `cause`.
testing::AssertionResult refused(widen_status status, const widen_error &error, widen_status wanted,
                                 const std::string &cause);

// Spaces may stand between bytes.
std::string from_hex(const std::string &hex);

// Dense, and `values` is repeated as often as needed.
Tensor tensor_of(widen_type type, const Shape &shape, const std::vector<double> &values);
Tensor vector_of_bits(widen_type type, const std::vector<uint64_t> &bits);
Tensor random_tensor(widen_type type, const Shape &shape, Random &random,
                     Values values = Values::kOrdinary);

// a times b, into a fresh output of the default type unless `out` names another.
GemmProblem product(const Tensor &a, const Tensor &b, widen_type out = WIDEN_NO_TYPE);

struct Extents {
  int64_t m, n, k;
};
GemmProblem random_product(widen_type a, widen_type b, Extents extents, uint64_t seed = 1);

// Runs a test once for each of targets_under_test(), and skips the instruction sets that the CPU
// lacks.
class OnEveryTarget : public testing::TestWithParam<widen_target> {
 protected:
  void SetUp() override;

  static widen_context context(int32_t threads = 1) { return make_context(GetParam(), threads); }

  // In a program with no compiler, these end the test as skipped if the catalogue lacks the spec.
  static widen_status attempt(const Problem &problem, const widen_context &context,
                              widen_error &error);
  // The output, once it is computed. Throws if the call is refused.
  static Tensor run(const Problem &problem, int32_t threads = 1);
  static Tensor cast_to(widen_type type, const Tensor &in);

  // Whether the output has the bits of `values`, repeated as often as needed.
  static testing::AssertionResult gives(const Problem &problem, const std::vector<double> &values);
  // The reference's output. On Vulkan, where that is only within the error bound, the device's own.
  static Tensor right_bits(const Problem &problem);
  // At 1, 2 and 7 threads.
  static testing::AssertionResult equals_reference(const Problem &problem);
};

#define WIDEN_ON_EVERY_TARGET(Suite)                    \
  INSTANTIATE_TEST_SUITE_P(                             \
      , Suite, testing::ValuesIn(targets_under_test()), \
      [](const auto &each) { return test_name(target_info(each.param).name); })

}  // namespace widen::test
