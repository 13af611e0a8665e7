#include "apps/harness/timer.h"

#include <algorithm>

namespace widen::harness {

double ranked(std::vector<double> values, size_t rank) {
  std::sort(values.begin(), values.end());
  return values[rank];
}

double Timer::time(int64_t calls) const {
  const double start = now();
  repeat_(calls);
  return (now() - start) / static_cast<double>(calls);
}

Timing Timer::median(double budget) const {
  time(1);
  // A sample lasts about a millisecond at least, which hides the clock's own cost.
  const auto calls = static_cast<int64_t>(1e-3 / std::max(time(1), 1e-8)) + 1;
  std::vector<double> samples;
  for (const double end = now() + budget; samples.size() < 3 || now() < end;) {
    samples.push_back(time(calls));
  }
  const auto quartile = [&](size_t which) { return ranked(samples, samples.size() * which / 4); };
  return {quartile(2), (quartile(3) - quartile(1)) / quartile(2)};
}

// The fastest slice of a turn is the one that other programs disturbed least.
double Timer::take_turn() {
  constexpr double kSliceSeconds = kTurnSeconds / 8;
  const auto calls = static_cast<int64_t>(kSliceSeconds / last_turn_) + 1;
  // This wakes the threads and fills the caches. A long call needs neither.
  if (last_turn_ < kTurnSeconds) time(calls);
  const double start = now();
  last_turn_ = time(calls);
  while (now() - start < kTurnSeconds) last_turn_ = std::min(last_turn_, time(calls));
  return last_turn_;
}

}  // namespace widen::harness
