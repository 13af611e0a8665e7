// One block of threads, and the instructions that it runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace widen::ptx {

// As in .s32. A register holds 64 bits, and each reader takes those that its type has.
struct Type {
  char kind;  // b, u, s, f or p; h for bf16, and t for tf32
  int bits;

  uint64_t read(uint64_t value) const {
    value <<= 64 - bits;
    return kind == 's' ? static_cast<int64_t>(value) >> (64 - bits) : value >> (64 - bits);
  }
};

// An instruction's text. A constant or a special register has a slot, as a register does.
struct Statement {
  std::string name;
  std::vector<std::string> modifiers;  // but its types, which follow
  std::vector<Type> types;
  std::vector<std::vector<int>> operands;  // slots; several for a {vector}, or an [address+offset]
};

using Allocations = std::map<uint64_t, uint64_t>;  // from each end to its start

class Block {
 public:
  // As on sm_90, where the driver keeps what lies below.
  static constexpr uint64_t kSharedStart = 1024;

  Block(int threads, int slots, uint64_t shared_bytes, const Allocations &allocations);

  const int threads;
  std::vector<int> active;  // the threads that run the present instruction
  // A value for each thread.
  uint64_t *slot(int number) { return &registers_[static_cast<size_t>(number) * threads]; }

  // These throw std::runtime_error for an access that a GPU would not allow, or that races.
  char *global(uint64_t address, uint64_t bytes);
  char *shared(uint64_t address, uint64_t bytes, int thread, bool writes);

  // Of the shared accesses so far: the passes through the banks that they took, and the fewest that
  // so many bytes could take.
  bool counts_passes = false;
  uint64_t passes = 0, least_passes = 0;
  // Counts one instruction, given the address of each active thread.
  void count_passes(const std::vector<uint64_t> &addresses, uint64_t bytes);

  void pass_barrier() { ++phase_; }
  void spoil_shared_memory();

 private:
  // Who has touched a byte of shared memory since the last barrier.
  struct Use {
    uint32_t phase;
    int16_t thread;  // or kSeveral
    bool written;
  };
  static constexpr int16_t kSeveral = -1;

  std::vector<uint64_t> registers_;
  std::vector<char> shared_;
  std::vector<Use> uses_;
  uint32_t phase_ = 1;
  const Allocations &allocations_;
};

using Action = std::function<void(Block &)>;

double from_half(uint64_t bits);

// Each throws std::runtime_error for an instruction that it does not know.
Action arithmetic(const Statement &statement);
Action load_or_store(const Statement &statement);
Action multiply_matrices(const Statement &statement);

}  // namespace widen::ptx
