#include "tests/gpu/stand_in/block.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace widen::ptx {
namespace {

constexpr char kGarbage = '\xFF';  // NaN in every float type

void require_aligned(uint64_t address, uint64_t bytes) {
  if ((address & (bytes - 1)) != 0) throw std::runtime_error("a misaligned access");
}

}  // namespace

Block::Block(int threads, int slots, uint64_t shared_bytes, const Allocations &allocations)
    : threads(threads),
      registers_(static_cast<size_t>(slots) * threads),
      shared_(shared_bytes),
      uses_(shared_bytes),
      allocations_(allocations) {}

void Block::spoil_shared_memory() {
  std::fill(shared_.begin(), shared_.end(), kGarbage);
  pass_barrier();
}

char *Block::global(uint64_t address, uint64_t bytes) {
  require_aligned(address, bytes);
  const auto found = allocations_.upper_bound(address);
  if (found == allocations_.end() || address < found->second || address + bytes > found->first) {
    throw std::runtime_error("an access outside all device memory");
  }
  return reinterpret_cast<char *>(address);  // NOLINT(performance-no-int-to-ptr)
}

char *Block::shared(uint64_t address, uint64_t bytes, int thread, bool writes) {
  require_aligned(address, bytes);
  const uint64_t offset = address - kSharedStart;
  if (offset >= shared_.size() || offset + bytes > shared_.size()) {
    throw std::runtime_error("an access outside the block's shared memory");
  }
  for (Use *use = &uses_[offset], *end = use + bytes; use < end; ++use) {
    if (use->phase != phase_) {
      *use = {phase_, static_cast<int16_t>(thread), writes};
    } else if (use->thread == thread) {
      use->written |= writes;
    } else if (writes || use->written) {
      throw std::runtime_error("a race in shared memory");
    } else {
      use->thread = kSeveral;
    }
  }
  return &shared_[offset];
}

// As in NVIDIA's programming guide: 32 banks of 4 bytes. Wider accesses go by half or quarter
// warps, and threads that want the same word share a pass.
void Block::count_passes(const std::vector<uint64_t> &addresses, uint64_t bytes) {
  constexpr uint64_t kBanks = 32;
  const uint64_t words = (bytes + 3) / 4;
  std::vector<uint64_t> seen;
  for (size_t at = 0; at < active.size(); ++least_passes) {
    uint64_t in_bank[kBanks] = {};
    seen.clear();
    for (const uint64_t part = active[at] * words / kBanks;
         at < active.size() && active[at] * words / kBanks == part; ++at) {
      const uint64_t word = addresses[at] / 4;
      if (std::find(seen.begin(), seen.end(), word) == seen.end())
        ++in_bank[seen.emplace_back(word) % kBanks];
    }
    passes += *std::max_element(in_bank, in_bank + kBanks);
  }
}

Action load_or_store(const Statement &statement) {
  const std::string &space = statement.modifiers.at(0);
  if (space != "shared" && space != "global") throw std::runtime_error("an unknown state space");
  const bool stores = statement.name == "st";
  return [stores, is_shared = space == "shared", type = statement.types.at(0),
          address = statement.operands.at(stores ? 0 : 1),
          values = statement.operands.at(stores ? 1 : 0)](Block &block) {
    const size_t bytes = type.bits / 8;
    std::vector<uint64_t> addresses;
    for (const int thread : block.active) {
      uint64_t at = 0;
      for (const int part : address) at += block.slot(part)[thread];
      if (is_shared && block.counts_passes) addresses.push_back(at);
      char *memory = is_shared ? block.shared(at, bytes * values.size(), thread, stores)
                               : block.global(at, bytes * values.size());
      for (const int slot : values) {
        uint64_t &value = block.slot(slot)[thread];
        memcpy(stores ? static_cast<void *>(memory) : &value,
               stores ? static_cast<void *>(&value) : memory, bytes);
        if (!stores) value = type.read(value);
        memory += bytes;
      }
    }
    if (!addresses.empty()) block.count_passes(addresses, bytes * values.size());
  };
}

}  // namespace widen::ptx
