// Seeded choices. The standard's distributions differ between libraries, so these use only the
// engine, and a seed means the same problem on every machine. For the same reason, never draw twice
// in one expression: compilers order operands and arguments as they please.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace widen::harness {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  // Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <typename T>
  T pick(const std::vector<T> &choices) {
    return choices[bits() % choices.size()];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

  // Within one of a multiple of `unit`, and at least 1.
  int64_t near_multiple(int64_t unit, int64_t most_multiples) {
    const int64_t multiple = unit * between(1, most_multiples);
    return multiple + between(multiple > 1 ? -1 : 0, 1);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace widen::harness
