// The clock, and the ways to time a call with it. All times are in seconds.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace widen::harness {

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The value that would stand at `rank` if they were sorted.
double ranked(std::vector<double> values, size_t rank);

struct Timing {
  double seconds;  // the median
  double spread;   // the interquartile range, as a part of the median
};

class Timer {
 public:
  static constexpr double kTurnSeconds = 0.003;

  // `repeat` makes that many calls, and returns when they are done. Times are those of one call.
  explicit Timer(std::function<void(int64_t calls)> repeat) : repeat_(std::move(repeat)) {}

  double time(int64_t calls) const;
  // After one call to warm up, takes at least three samples.
  Timing median(double budget) const;
  // For timing in turns with a rival. The first turn finds how many short calls fill a slice.
  double take_turn();

 private:
  std::function<void(int64_t)> repeat_;
  double last_turn_ = INFINITY;
};

}  // namespace widen::harness
