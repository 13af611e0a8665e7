#include "apps/harness/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace widen::harness {

GuardedMemory::GuardedMemory(size_t bytes, Guard guard) : size_(bytes) {
  const size_t page = getpagesize();
  const size_t usable = (bytes + page - 1) / page * page;
  void *mapping = mmap(nullptr, usable + 2 * page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot map a test buffer");
  }
  begin_ = static_cast<char *>(mapping) + page;
  end_ = begin_ + usable;
  data_ = guard == Guard::kAfter ? end_ - bytes : begin_;
  protect(PROT_READ | PROT_WRITE);
  // qemu 7 reads the lanes that vmaskmov masks off, which no CPU does.
  if (getenv("WIDEN_READABLE_GUARD") != nullptr) mprotect(end_, page, PROT_READ);
}

GuardedMemory::~GuardedMemory() {
  const size_t page = getpagesize();
  munmap(begin_ - page, end_ - begin_ + 2 * page);
}

void GuardedMemory::forbid_writes() const {
  protect(PROT_READ);
}

void GuardedMemory::forbid_access() const {
  protect(PROT_NONE);
}

void GuardedMemory::protect(int access) const {
  if (begin_ != end_ && mprotect(begin_, end_ - begin_, access) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot protect a test buffer");
  }
}

}  // namespace widen::harness
