#include "apps/tune/testbed.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "apps/harness/compare.h"
#include "generators/compiler/jit.h"

namespace widen::tune {
namespace {

// Reaches a candidate as a generated library would. Its default kernel has no code.
struct Contender {
  Contender(const Job &job, const Schedule &tuning)
      : tuned(jit_tuned_kernel(job.with(tuning))), kernel{job.spec, tuned.kernel->codes,
                                                          1,        nullptr,
                                                          &tuned,   1} {}
  Contender(const Contender &) = delete;
  Contender &operator=(const Contender &) = delete;

  TunedKernel tuned;
  Kernel kernel;
  Library library{&kernel, 1};
};

}  // namespace

void require_room(const Job &job) {
  // The output is held twice, and comparing two that differ takes 24 bytes more for each element.
  const double bytes = space_of(job.spec.kind).bytes(job, 2 * info(job.spec.out).bytes() + 24);
  const auto memory = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes <= memory) return;
  throw std::invalid_argument(Text()
                                  .add("tuning %s needs %.3g GB of memory, and this machine has "
                                       "%.3g GB; use a smaller shape",
                                       job.shape_text().c_str(), bytes / 1e9, memory / 1e9)
                                  .c_str());
}

Testbed::Testbed(const Job &job)
    : job_(job), context_(harness::make_context(job.target, job.threads)) {
  require_room(job);
  operands_ = space_of(job.spec.kind).operands(job);
  operands_.problem->from_memory = job.from_memory;
  const Contender usual(job_, {});
  runner_.emplace(*operands_.problem, usual.library, context_).run(usual.library);
  expected_ = operands_.problem->out.clone();
  check_default();
}

void Testbed::check_default() {
  constexpr int kSamples = 12;
  constexpr double kMostSeconds = 0.2;
  harness::Random random(2);
  const double start = now();
  for (int count = 0; count < kSamples && now() - start < kMostSeconds; ++count) {
    const std::unique_ptr<harness::Problem> part = operands_.sample(random);
    const harness::Tensor got = part->out;
    part->from_memory = false;
    part->out = harness::Tensor(got.type(), got.shape());
    harness::call_or_throw(&harness::Problem::run_reference, *part);
    const std::vector<double> tolerances = part->tolerances(part->out, job_.target);
    // The operands are alike everywhere, so the sample's bound stands for every element's.
    for (const double each : tolerances) tolerance_ = std::max(tolerance_, 2 * each);
    const std::string fault = difference(got, part->out, tolerances);
    if (fault.empty()) continue;
    throw std::runtime_error("the default kernel differs from the reference: in a sample, " +
                             fault + "; please report this");
  }
}

std::string Testbed::check(const Schedule &tuning) {
  const harness::Tensor &out = operands_.problem->out;
  // An element that the candidate skips must not pass on an earlier call's result.
  std::fill_n(out.memory().data(), out.memory().size(), '\x5A');
  runner_->run(Contender(job_, tuning).library);
  const bool may_reorder = tuning.autoscheduler != 0 && tolerance_ > 0;
  const size_t elements = may_reorder ? harness::element_count(out.shape()) : 0;
  return difference(out, expected_, std::vector<double>(elements, tolerance_));
}

Measurement Testbed::time(const Schedule &tuning, const Effort &effort) {
  using harness::ranked;
  constexpr double kTurnSeconds = harness::Timer::kTurnSeconds;
  const Contender contenders[] = {{job_, {}}, {job_, tuning}};
  harness::Timer usual = runner_->timer(contenders[0].library);
  harness::Timer candidate = runner_->timer(contenders[1].library);
  std::vector<double> seconds;
  std::vector<double> speedups;
  for (int round = 0; static_cast<int>(seconds.size()) < effort.rounds; ++round) {
    const bool default_first = round % 2 == 0;
    const double first = (default_first ? usual : candidate).take_turn();
    const double second = (default_first ? candidate : usual).take_turn();
    if (round == 0 && std::min(first, second) < kTurnSeconds) continue;
    seconds.push_back(default_first ? second : first);
    speedups.push_back(default_first ? first / second : second / first);
    if (now() + first + second + 2 * kTurnSeconds > effort.until) break;
    if (speedups.size() == 2 && std::max(speedups[0], speedups[1]) < effort.hopeless) break;
  }
  // The median lies above the value of this rank with a confidence of 99%. Too few rounds have no
  // such value, and so prove nothing.
  const auto count = static_cast<double>(speedups.size());
  const double low_rank = std::floor((count - 1 - 2.33 * std::sqrt(count)) / 2 + 0.1);
  const size_t middle = (speedups.size() - 1) / 2;
  const double speedup = ranked(speedups, middle);
  const double lowest = low_rank < 0 ? 0 : ranked(speedups, static_cast<size_t>(low_rank));
  return {ranked(seconds, middle), speedup, speedup - lowest};
}

}  // namespace widen::tune
