#include "tests/support/support.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace widen::test {
namespace {

// GoogleTest takes this exception for a result that has been reported already.
[[noreturn]] void end_as_skipped(const char *reason) {
  [&] { GTEST_SKIP() << reason; }();
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, reason});
}

testing::AssertionResult faultless(const std::string &fault, const Problem &problem) {
  if (fault.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fault << "\n  on: " << problem.text();
}

}  // namespace

std::vector<widen_target> cpu_targets() {
  std::vector<widen_target> targets = {WIDEN_TARGET_REFERENCE};
  for (const TargetInfo &target : kTargets) {
    if (strcmp(target.family, kHostFamily) == 0) targets.push_back(target.target);
  }
  return targets;
}

widen_target gpu_under_test() {
  const char *name = getenv("WIDEN_TEST_GPU");
  if (name == nullptr) return WIDEN_TARGET_HOST;
  for (const TargetInfo &target : kTargets) {
    if (is_gpu(target.target) && strcmp(target.name, name) == 0) return target.target;
  }
  throw std::invalid_argument("WIDEN_TEST_GPU must be cuda or vulkan");
}

std::vector<widen_target> targets_under_test() {
  return is_gpu(gpu_under_test()) ? std::vector{gpu_under_test()} : cpu_targets();
}

bool is_emulated() {
  return getenv("WIDEN_TEST_EXPECTED_HOST") != nullptr;
}

std::string test_name(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char each) { return isalnum(each) == 0; }, '_');
  return text;
}

testing::AssertionResult contains(const std::string &text, const std::string &part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

testing::AssertionResult refused(widen_status status, const widen_error &error, widen_status wanted,
                                 const std::string &cause) {
  if (status == wanted) return contains(error.message, cause);
  return testing::AssertionFailure()
         << "the status is " << status << ", not " << wanted << ": " << error.message;
}

std::string from_hex(const std::string &hex) {
  std::string bytes;
  for (size_t at = hex.find_first_not_of(' '); at < hex.size();
       at = hex.find_first_not_of(' ', at + 2)) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

Tensor tensor_of(widen_type type, const Shape &shape, const std::vector<double> &values) {
  return Tensor(type, shape).assign(values);
}

Tensor vector_of_bits(widen_type type, const std::vector<uint64_t> &bits) {
  Tensor tensor(type, {static_cast<int64_t>(bits.size())});
  size_t next = 0;
  for (char *element : tensor.elements()) store_bits(type, bits[next++], element);
  return tensor;
}

Tensor random_tensor(widen_type type, const Shape &shape, Random &random, Values values) {
  Tensor tensor(type, shape);
  fill(tensor, values, random);
  return tensor;
}

GemmProblem product(const Tensor &a, const Tensor &b, widen_type out) {
  Spec spec;
  spec.a = a.type();
  spec.b = b.type();
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  GemmProblem gemm;
  gemm.a = a;
  gemm.b = b;
  gemm.out = Tensor(out != WIDEN_NO_TYPE ? out : default_accumulator(spec), shape);
  return gemm;
}

GemmProblem random_product(widen_type a, widen_type b, Extents extents, uint64_t seed) {
  Random random(seed);
  const Tensor left = random_tensor(a, {extents.m, extents.k}, random);
  return product(left, random_tensor(b, {extents.k, extents.n}, random));
}

void OnEveryTarget::SetUp() {
  if (is_gpu(GetParam())) return;
  if (!is_available(GetParam())) GTEST_SKIP() << "needs " << target_info(GetParam()).needs;
  if (!kCatalogue.kernels->has_code_for(GetParam())) GTEST_SKIP() << "left to `make test-all`";
}

widen_status OnEveryTarget::attempt(const Problem &problem, const widen_context &context,
                                    widen_error &error) {
  const widen_status status = problem.run(library_under_test(), context, &error);
  // The catalogue has this target, so only a spec that it does not list can lack code.
  const bool cannot_compile = library_under_test().make == with_reference().make;
  if (status != WIDEN_OK && cannot_compile && contains(error.message, "has no code for target"))
    end_as_skipped("not in this program's catalogue");
  return status;
}

Tensor OnEveryTarget::run(const Problem &problem, int32_t threads) {
  widen_error error{};
  if (attempt(problem, context(threads), error) == WIDEN_OK) return problem.out;
  throw std::runtime_error("refused " + problem.text() + ": " + error.message);
}

Tensor OnEveryTarget::cast_to(widen_type type, const Tensor &in) {
  CastProblem problem;
  problem.in = in;
  problem.out = Tensor(type, in.shape());
  return run(problem);
}

testing::AssertionResult OnEveryTarget::gives(const Problem &problem,
                                              const std::vector<double> &values) {
  // The values pass through f64, lest a wrong one be rounded into the right one.
  const Shape &shape = problem.out.shape();
  const Tensor got = tensor_of(WIDEN_F64, shape, run(problem).values());
  return faultless(difference(got, tensor_of(WIDEN_F64, shape, values)), problem);
}

Tensor OnEveryTarget::right_bits(const Problem &problem) {
  if (GetParam() != WIDEN_TARGET_VULKAN) return Judge(problem).expected();
  EXPECT_TRUE(equals_reference(problem));
  return problem.out.clone();
}

testing::AssertionResult OnEveryTarget::equals_reference(const Problem &problem) {
  Judge judge(problem);
  run(problem);
  std::string fault;
  for (const int32_t threads : {1, 2, 7}) {
    if (fault.empty()) fault = judge.fault(library_under_test(), context(threads));
  }
  return faultless(fault, problem);
}

}  // namespace widen::test
