#include "runtime/core/scratch.h"

#include <atomic>
#include <cinttypes>

#include "runtime/core/view.h"
#include "runtime/system/system.h"

namespace widen {
namespace {

using os::kHugePageBytes;

// Each block starts with its capacity. Exchanges need no lock, so a fork cannot strand one.
std::atomic<int64_t *> idle_blocks[8];

int64_t *take_block(int64_t bytes) {
  for (std::atomic<int64_t *> &slot : idle_blocks) {
    int64_t *block = slot.exchange(nullptr);
    if (block == nullptr) continue;
    if (*block >= bytes) return block;
    os::release(block);
    break;
  }
  // In scattered small pages, a block that is sized for L2 collides with itself there.
  const int64_t alignment = bytes >= kHugePageBytes / 8 ? kHugePageBytes : kScratchAlignment;
  bytes = round_up(bytes, alignment);
  auto *block = static_cast<int64_t *>(os::allocate(alignment, bytes));
  if (block == nullptr) return nullptr;
  *block = bytes;
  return block;
}

// A GEMM's scratch grows with its threads. Anything larger came of one unusual call, whose work
// dwarfs the cost of fresh pages.
void return_block(int64_t *block, int32_t threads) {
  if (*block > (8 + 2 * threads) * kHugePageBytes) return os::release(block);
  for (std::atomic<int64_t *> &slot : idle_blocks) {
    int64_t *empty = nullptr;
    if (slot.compare_exchange_strong(empty, block)) return;
  }
  os::release(block);
}

__attribute__((destructor)) void free_idle_blocks() {
  for (std::atomic<int64_t *> &slot : idle_blocks) os::release(slot.exchange(nullptr));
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
