#include "tests/gpu/stand_in/emulator.h"

#include <algorithm>
#include <cfenv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "tests/gpu/stand_in/kernel.h"

namespace widen::ptx {
namespace {

std::mutex mutex;
// Never destroyed, since Halide's runtime frees memory as the process ends.
Allocations &allocations = *new Allocations;

// Threads that are at one instruction run it together, and the earliest go first. So threads that
// part at a branch meet again.
class Run {
 public:
  Run(const Kernel &kernel, Block &block) : kernel_(kernel), block_(block) {}

  void finish() {
    for (;;) {
      while (advance_earliest()) continue;
      if (std::count(places_.begin(), places_.end(), places_[0]) != block_.threads) {
        throw std::runtime_error("a barrier that not all threads reach");
      }
      if (kernel_.instructions[places_[0]].kind == Instruction::kReturn) return;
      block_.pass_barrier();
      for (size_t &place : places_) ++place;
    }
  }

 private:
  // Returns false if every thread waits or has returned.
  bool advance_earliest() {
    const auto runs = [&](size_t place) {
      return kernel_.instructions[place].kind <= Instruction::kBranch;
    };
    size_t at = SIZE_MAX;
    for (const size_t place : places_) at = place < at && runs(place) ? place : at;
    if (at == SIZE_MAX) return false;
    size_t others = SIZE_MAX;
    block_.active.clear();
    for (int thread = 0; thread < block_.threads; ++thread) {
      if (places_[thread] == at) block_.active.push_back(thread);
      if (places_[thread] > at) others = std::min(others, places_[thread]);
    }
    try {
      for (; at < others && kernel_.instructions[at].kind == Instruction::kPlain; ++at) {
        kernel_.instructions[at].action(block_);
      }
    } catch (const std::runtime_error &fault) {
      throw std::runtime_error(fault.what() + (": " + kernel_.instructions[at].text));
    }
    const Instruction &last = kernel_.instructions[at];
    const bool branches = at < others && last.kind == Instruction::kBranch;
    const size_t target = branches ? kernel_.labels.at(last.label) : at;
    for (const int thread : block_.active) {
      const bool passes = branches && last.guard >= 0 &&
                          ((block_.slot(last.guard)[thread] & 1) != 0) == last.negated;
      places_[thread] = passes ? at + 1 : target;
    }
    return true;
  }

  const Kernel &kernel_;
  Block &block_;
  std::vector<size_t> places_ = std::vector<size_t>(block_.threads);
};

void launch(const Kernel &kernel, const unsigned *blocks, const unsigned *threads,
            unsigned shared_bytes, void **parameters) {
  Block block(threads[0] * threads[1] * threads[2], kernel.slots.size(), shared_bytes, allocations);
  const auto set = [&](const std::string &name, const auto &value_in) {
    const auto slot = kernel.slots.find(name);
    for (int thread = 0; slot != kernel.slots.end() && thread < block.threads; ++thread) {
      block.slot(slot->second)[thread] = value_in(thread);
    }
  };
  const auto set_coordinates = [&](const std::string &name, const unsigned *extents,
                                   const auto &number_in) {
    uint64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= extents[axis++]) {
      set(name + "xyz"[axis],
          [&](int thread) { return number_in(thread) / stride % extents[axis]; });
    }
  };
  for (const auto &[slot, value] : kernel.constants) {
    std::fill_n(block.slot(slot), block.threads, value);
  }
  for (const auto &[name, bytes] : kernel.parameters) {
    uint64_t value = 0;
    memcpy(&value, *parameters++, bytes);
    set(name, [value](int) { return value; });
  }
  block.counts_passes = getenv("STAND_IN_COUNTS_PASSES") != nullptr;
  set("%ntid.x", [threads](int) { return threads[0]; });
  set_coordinates("%tid.", threads, [](int thread) { return thread; });
  for (uint64_t number = 0; number < uint64_t{blocks[0]} * blocks[1] * blocks[2]; ++number) {
    set_coordinates("%ctaid.", blocks, [number](int) { return number; });
    block.spoil_shared_memory();
    Run(kernel, block).finish();
  }
  if (block.counts_passes)
    fprintf(stderr, "%" PRIu64 " passes, of at least %" PRIu64 "\n", block.passes,
            block.least_passes);
}

}  // namespace
}  // namespace widen::ptx

using namespace widen::ptx;

void *emulator_allocate(size_t bytes) {
  constexpr size_t kAlignment = 256;
  constexpr size_t kMostSpoiled = size_t{1} << 26;  // more would only cost memory
  void *memory = aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
  if (memory == nullptr) return nullptr;
  const auto start =
      reinterpret_cast<uint64_t>(memset(memory, 0xFF, std::min(bytes, kMostSpoiled)));
  const std::lock_guard lock(mutex);
  allocations[start + bytes] = start;
  return memory;
}

void emulator_release(void *memory) {
  const std::lock_guard lock(mutex);
  allocations.erase(allocations.upper_bound(reinterpret_cast<uint64_t>(memory)));
  free(memory);
}

int emulator_launch(const char *entry, const unsigned blocks[3], const unsigned threads[3],
                    unsigned shared_bytes, void **parameters) {
  const std::lock_guard lock(mutex);
  static std::map<const char *, Kernel> kernels;
  // The caller's rounding mode does not reach a GPU.
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  int status = 0;
  try {
    launch(kernels.try_emplace(entry, entry).first->second, blocks, threads, shared_bytes,
           parameters);
  } catch (const std::exception &fault) {
    fprintf(stderr, "the PTX emulator met %s\n", fault.what());
    status = 1;
  }
  fesetenv(&callers);
  return status;
}
