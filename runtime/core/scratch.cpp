#include "runtime/core/scratch.h"

#include <sys/mman.h>

#include <atomic>
#include <cinttypes>
#include <cstdlib>

#include "runtime/core/view.h"

namespace widen {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;

// Each block starts with its capacity. Exchanges need no lock, so a fork cannot strand one.
std::atomic<int64_t *> idle_blocks[8];

int64_t *take_block(int64_t bytes) {
  for (std::atomic<int64_t *> &slot : idle_blocks) {
    int64_t *block = slot.exchange(nullptr);
    if (block == nullptr) continue;
    if (*block >= bytes) return block;
    free(block);
    break;
  }
  // In scattered small pages, a block that is sized for L2 collides with itself there.
  const int64_t alignment = bytes >= kHugePageBytes / 8 ? kHugePageBytes : kScratchAlignment;
  bytes = round_up(bytes, alignment);
  auto *block = static_cast<int64_t *>(aligned_alloc(alignment, bytes));
  if (block == nullptr) return nullptr;
  if (alignment == kHugePageBytes) madvise(block, bytes, MADV_HUGEPAGE);
  *block = bytes;
  return block;
}

// A GEMM's scratch grows with its threads. Anything larger came of one unusual call, whose work
// dwarfs the cost of fresh pages.
void return_block(int64_t *block, int32_t threads) {
  if (*block > (8 + 2 * threads) * kHugePageBytes) return free(block);
  for (std::atomic<int64_t *> &slot : idle_blocks) {
    int64_t *empty = nullptr;
    if (slot.compare_exchange_strong(empty, block)) return;
  }
  free(block);
}

__attribute__((destructor)) void free_idle_blocks() {
  for (std::atomic<int64_t *> &slot : idle_blocks) free(slot.exchange(nullptr));
}

}  // namespace

widen_status Scratch::reserve(int64_t bytes, widen_error *error) {
  bytes += kScratchAlignment;
  block_ = context_.allocate != nullptr ? context_.allocate(context_.allocator_user, bytes)
                                        : take_block(bytes);
  if (block_ == nullptr) {
    return fail(error, WIDEN_OUT_OF_MEMORY,
                "could not allocate %" PRId64 " bytes of scratch memory", bytes);
  }
  data_ = static_cast<char *>(block_) + kScratchAlignment -
          reinterpret_cast<uintptr_t>(block_) % kScratchAlignment;
  return WIDEN_OK;
}

Scratch::~Scratch() {
  if (block_ == nullptr) return;
  if (context_.release != nullptr) {
    context_.release(context_.allocator_user, block_);
  } else {
    return_block(static_cast<int64_t *>(block_), context_.threads);
  }
}

}  // namespace widen
