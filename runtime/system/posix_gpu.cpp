// What only the GPUs' drivers need. It stands apart, since glibc warns of a static link that so
// much as names dlopen.
#if !defined(_WIN32)

#include <dlfcn.h>
#include <sys/mman.h>

#include "runtime/system/system.h"

namespace widen::os {

void *reserve_addresses(size_t bytes) {
  void *first = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return first != MAP_FAILED ? first : nullptr;
}

void release_addresses(void *first, size_t bytes) {
  munmap(first, bytes);
}

// A statically linked program finds no symbol, and cannot safely load a driver.
void *load_library(const char *name) {
  return dlsym(RTLD_DEFAULT, "dlopen") != nullptr ? dlopen(name, RTLD_NOW | RTLD_LOCAL) : nullptr;
}

void *find_function(void *library, const char *name) {
  return dlsym(library, name);
}

}  // namespace widen::os

#endif
