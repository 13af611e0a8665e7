#include "apps/harness/copies.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "runtime/tables/extents.h"

namespace widen::harness {

size_t cache_bytes() {
  // glibc knows it only on x86, and no phone has more.
  return std::max<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 16 << 20);
}

Copies::Copies(const GuardedMemory &original)
    : original_(original.data()),
      stride_(round_up(original.size(), 64)),
      memory_((4 * cache_bytes() / stride_ + 1) * stride_, Guard::kBefore) {
  madvise(memory_.data(), memory_.size(), MADV_HUGEPAGE);  // as llama.cpp's back end asks
  for (size_t at = 0; at < memory_.size(); at += stride_)
    std::copy_n(original_, original.size(), memory_.data() + at);
  // A prefetch that runs past one copy must not help the next call, nor find a warm line.
  const size_t count = memory_.size() / stride_;
  for (jump_ = count * 3 / 8 + 1; std::gcd(jump_, count) != 1;) ++jump_;
}

void *Copies::next(const void *in_original) {
  offset_ = (offset_ + jump_ * stride_) % memory_.size();
  return memory_.data() + offset_ + (static_cast<const char *>(in_original) - original_);
}

}  // namespace widen::harness
