#include "apps/tune/testbed.h"

#include <algorithm>
#include <cmath>

#include "apps/verify/compare.h"
#include "generators/compiler/jit.h"

namespace widen::tune {
namespace {

constexpr double kTurnSeconds = 0.003;

using verify::require_ok;

// Reaches a candidate as a generated library would. Its default kernel has no code.
class Contender {
 public:
  Contender(const Job &job, const Tuning &tuning, Operands &operands, const widen_context &context)
      : tuned_(jit_tuned_kernel({job.spec, job.target, {}, job.threads, tuning})),
        kernel_{job.spec, tuned_.kernel->levels, 1, nullptr, &tuned_, 1},
        operands_(operands),
        call_(operands.bind(library_, context)) {}
  Contender(const Contender &) = delete;
  Contender &operator=(const Contender &) = delete;

  // Returns the seconds of one call.
  double run(int64_t calls) const {
    widen_error error{};
    const double start = now();
    for (int64_t call = 0; call < calls; ++call) require_ok(call_(&error), error);
    operands_.wait();
    return (now() - start) / static_cast<double>(calls);
  }

  // The fastest slice of a turn is the one that other programs disturbed least.
  double take_turn() {
    constexpr double kSliceSeconds = kTurnSeconds / 8;
    const auto calls = static_cast<int64_t>(kSliceSeconds / seconds_) + 1;
    // This wakes the threads and fills the caches. A long call needs neither.
    if (seconds_ < kTurnSeconds) run(calls);
    const double start = now();
    seconds_ = run(calls);
    while (now() - start < kTurnSeconds) seconds_ = std::min(seconds_, run(calls));
    return seconds_;
  }

 private:
  TunedKernel tuned_;
  Kernel kernel_;
  Library library_{&kernel_, 1};
  const Operands &operands_;
  std::function<widen_status(widen_error *)> call_;
  double seconds_ = INFINITY;
};

double ranked(std::vector<double> values, size_t rank) {
  std::sort(values.begin(), values.end());
  return values[rank];
}

}  // namespace

Testbed::Testbed(const Job &job)
    : job_(job),
      context_(verify::make_context(job.target, job.threads)),
      operands_(make_operands(job)) {
  Contender(job_, {}, *operands_, context_).run(1);
  operands_->fetch_out();
  expected_ = operands_->out().clone();
  check_default();
}

void Testbed::check_default() {
  constexpr int kSamples = 12;
  constexpr double kMostSeconds = 0.2;
  verify::Random random(2);
  const double start = now();
  for (int count = 0; count < kSamples && now() - start < kMostSeconds; ++count) {
    const std::unique_ptr<verify::Problem> part = operands_->sample(random);
    const verify::Tensor got = part->out;
    part->out = verify::Tensor(got.type(), got.shape());
    widen_error error{};
    require_ok(part->run_reference(&error), error);
    const std::vector<double> tolerances = job_.target == WIDEN_TARGET_VULKAN
                                               ? part->vulkan_tolerances(part->out)
                                               : part->tolerances(part->out);
    // The operands are alike everywhere, so the sample's bound stands for every element's.
    for (const double each : tolerances) tolerance_ = std::max(tolerance_, 2 * each);
    const std::string fault = difference(got, part->out, tolerances);
    if (fault.empty()) continue;
    throw std::runtime_error("the default kernel differs from the reference: in a sample, " +
                             fault + "; please report this");
  }
}

std::string Testbed::check(const Tuning &tuning) {
  const verify::Tensor &out = operands_->out();
  // An element that the candidate skips must not pass on an earlier call's result.
  std::fill_n(out.memory().data(), out.memory().size(), '\x5A');
  operands_->send_out();
  Contender(job_, tuning, *operands_, context_).run(1);
  operands_->fetch_out();
  const bool may_reorder = tuning.autoscheduler != 0 && tolerance_ > 0;
  const size_t elements = may_reorder ? verify::element_count(out.shape()) : 0;
  return difference(out, expected_, std::vector<double>(elements, tolerance_));
}

Measurement Testbed::time(const Tuning &tuning, const Effort &effort) {
  Contender usual(job_, {}, *operands_, context_);
  Contender candidate(job_, tuning, *operands_, context_);
  std::vector<double> seconds;
  std::vector<double> speedups;
  // The first round finds how many short calls fill a slice.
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
