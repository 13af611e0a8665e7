// Runs a kernel on seeded problems, and compares each result with the reference's.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "apps/harness/problem.h"

namespace widen::harness {

// Runs one problem on any number of targets, and computes the right answer once.
class Judge {
 public:
  // Throws std::runtime_error if the reference refuses the problem.
  explicit Judge(const Problem &problem);

  const Tensor &expected() const { return expected_; }

  // What is wrong with the result in problem.out; empty if nothing is. Where a tolerance applies,
  // the runs on one target must still agree with each other bit for bit.
  // `on_device` is for a GPU, and places the tensors in its memory.
  std::string fault(const Library &library, const widen_context &context, bool on_device = false);

  // Whether the last result was right only within the error bound that Vulkan is allowed.
  bool needed_bound() const { return needed_bound_; }

 private:
  const Problem &problem_;
  Tensor before_, expected_;
  std::vector<double> tolerances_;
  bool needed_bound_ = false;
  Tensor last_result_;
  widen_target last_target_ = WIDEN_TARGET_HOST;
};

struct Options {
  std::vector<widen_target> targets;  // none: every instruction set of the kernel
  std::vector<int32_t> threads = {1, 2, 7};
  // Case i is drawn from seed + i, and is large if that is a multiple of kLargeEvery.
  uint64_t seed = 1;
  int cases = 100;
  std::string program = "widen verify";  // starts the command that repeats a failure
};

inline constexpr uint64_t kLargeEvery = 20;

inline constexpr const char *kBitForBit = "bit for bit";
inline constexpr const char *kWithinBound = "within the error bound, not bit for bit";

inline constexpr const char *kOutcomes[] = {"passed", "FAILED", "skipped"};

struct Verdict {
  enum Outcome { kPassed, kFailed, kSkipped };

  widen_target target;
  Outcome outcome;
  // Why it was skipped; or the first failure, with the command that repeats it; or on Vulkan,
  // kBitForBit or kWithinBound.
  std::string detail;
};

// One verdict for each target.
std::vector<Verdict> verify_kernel(const Kernel &kernel, const Options &options);

// From now on, a fault inside verify_kernel first prints the command that repeats it.
void report_crashes();

// Prints a line for each kernel and target, and then the counts. Returns whether something passed
// and nothing failed.
bool verify_and_print(const std::vector<const Kernel *> &kernels, const Options &options,
                      FILE *lines = stdout,
                      const std::function<void(const Kernel &, const Verdict &)> &record = {});

}  // namespace widen::harness
