#include "apps/harness/verifier.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "apps/harness/compare.h"
#include "apps/harness/gpu_memory.h"
#include "apps/harness/operation.h"
#include "runtime/core/gpu_calls.h"

namespace widen::harness {
namespace {

std::atomic<const char *> running_case{nullptr};

void print_running_case(int signal) {
  const char *text = running_case.exchange(nullptr);
  if (text != nullptr) {
    for (const char *part : {"the kernel crashed", text, "\n"}) {
      if (write(STDERR_FILENO, part, strlen(part)) < 0) break;
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

Verdict first_verdict(const Kernel &kernel, widen_target target) {
  Selection selection;
  widen_error error{};
  if (select_code(kernel, target, selection, &error) == WIDEN_OK) {
    if (selection.gpu() != nullptr && selection.gpu()->probe(&error) != WIDEN_OK) {
      return {target, Verdict::kSkipped, std::string("needs ") + error.message};
    }
    return {target, Verdict::kPassed, target == WIDEN_TARGET_VULKAN ? kBitForBit : ""};
  }
  return {target, Verdict::kSkipped,
          is_available(target) || is_gpu(target)
              ? "this library has no code for it"
              : std::string("needs ") + target_info(target).needs};
}

void run_case(const Kernel &kernel, const Options &options, uint64_t seed,
              std::vector<Verdict> &verdicts) {
  Sizes sizes;
  sizes.large = seed % kLargeEvery == 0;
  sizes.dense = seed % 5 == 2;
  for (int code = 0; code < kernel.code_count; ++code) {
    if (kernel.codes[code].gpu == nullptr) sizes.geometries.push_back(kernel.codes[code].geometry);
  }
  Random random(seed);
  const std::unique_ptr<Problem> problem =
      operation(kernel.spec.kind).draw(kernel.spec, sizes, random);
  Judge judge(*problem);
  for (Verdict &verdict : verdicts) {
    std::string thread_list;
    for (const int32_t threads : options.threads) {
      if (verdict.outcome != Verdict::kPassed) break;
      thread_list += (thread_list.empty() ? "" : ",") + std::to_string(threads);
      const std::string where = "\n  on: " + problem->text() + "\n  repeat: " + options.program +
                                " '" + spec_text(kernel.spec).c_str() + "' --target " +
                                target_info(verdict.target).name + " --threads " + thread_list +
                                " --seed " + std::to_string(seed) + " --cases 1";
      running_case = where.c_str();
      const bool on_device = is_gpu(verdict.target) && seed % 3 != 0;
      const std::string fault =
          judge.fault({&kernel, 1}, make_context(verdict.target, threads), on_device);
      running_case = nullptr;
      if (judge.needed_bound()) verdict.detail = kWithinBound;
      if (!fault.empty()) verdict = {verdict.target, Verdict::kFailed, fault + where};
      if (is_gpu(verdict.target)) break;  // it takes no notice of threads
    }
  }
}

}  // namespace

Judge::Judge(const Problem &problem) : problem_(problem), before_(problem.out.clone()) {
  widen_error error{};
  if (problem.run_reference(&error) != WIDEN_OK) {
    throw std::runtime_error("the reference refuses " + problem.text() + ": " + error.message);
  }
  expected_ = problem.out.clone();
  problem.out.restore(before_);
  tolerances_ = problem.tolerances(expected_, WIDEN_TARGET_HOST);
}

std::string Judge::fault(const Library &library, const widen_context &context, bool on_device) {
  const Tensor &out = problem_.out;
  out.restore(before_);
  widen_error error{};
  const widen_status status = on_device ? run_on_device(problem_, library, context, &error)
                                        : problem_.run(library, context, &error);
  if (status != WIDEN_OK) {
    return std::string("refused: ") + error.message;
  }
  if (!out.canaries_intact()) return "a byte outside the output was written";
  needed_bound_ = context.target == WIDEN_TARGET_VULKAN && !difference(out, expected_).empty();
  std::vector<double> tolerances = tolerances_;
  if (needed_bound_ || context.target == WIDEN_TARGET_CUDA) {
    // A bound may depend on an input that the call has overwritten.
    const Tensor got = out.clone();
    out.restore(before_);
    tolerances = problem_.tolerances(expected_, context.target);
    out.restore(got);
  }
  std::string found = difference(out, expected_, tolerances);
  if (!found.empty() || tolerances.empty()) return found;
  if (last_result_.present() && last_target_ == context.target) {
    found = difference(out, last_result_);
  }
  last_result_ = out.clone();
  last_target_ = context.target;
  return found.empty() ? found : "the bits changed since the last run: " + found;
}

std::vector<Verdict> verify_kernel(const Kernel &kernel, const Options &options) {
  std::vector<Verdict> verdicts;
  for (const widen_target target : options.targets) {
    verdicts.push_back(first_verdict(kernel, target));
  }
  for (int code = 0; options.targets.empty() && code < kernel.code_count; ++code) {
    // A kernel made on the spot has every GPU target, but those run only when named.
    if (kernel.compile != nullptr && kernel.codes[code].gpu != nullptr) continue;
    verdicts.push_back(first_verdict(kernel, kernel.codes[code].target));
  }
  const auto running = [](const Verdict &verdict) { return verdict.outcome == Verdict::kPassed; };
  for (int index = 0; index < options.cases; ++index) {
    if (std::none_of(verdicts.begin(), verdicts.end(), running)) break;
    run_case(kernel, options, options.seed + index, verdicts);
  }
  return verdicts;
}

void report_crashes() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
    std::signal(signal, print_running_case);
  }
}

bool verify_and_print(const std::vector<const Kernel *> &kernels, const Options &options,
                      FILE *lines,
                      const std::function<void(const Kernel &, const Verdict &)> &record) {
  int counts[3] = {};
  for (const Kernel *kernel : kernels) {
    for (const Verdict &verdict : verify_kernel(*kernel, options)) {
      ++counts[verdict.outcome];
      if (record) record(*kernel, verdict);
      fprintf(lines, "%-8s %-16s %s%s%s\n", kOutcomes[verdict.outcome],
              target_info(verdict.target).name, spec_text(kernel->spec).c_str(),
              verdict.detail.empty() ? "" : ": ", verdict.detail.c_str());
    }
    fflush(lines);
  }
  fprintf(lines, "%d passed, %d failed, %d skipped\n", counts[Verdict::kPassed],
          counts[Verdict::kFailed], counts[Verdict::kSkipped]);
  return counts[Verdict::kFailed] == 0 && counts[Verdict::kPassed] > 0;
}

}  // namespace widen::harness
