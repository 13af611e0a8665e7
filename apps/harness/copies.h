// Copies of an operand that together overflow the caches. Calls that take them in turn read it from
// memory, as they would among the rest of a model's weights.
#pragma once

#include "apps/harness/guarded_memory.h"

namespace widen::harness {

// Of the last level.
size_t cache_bytes();

class Copies {
 public:
  explicit Copies(const GuardedMemory &original);

  // The same place in another copy.
  void *next(const void *in_original);

 private:
  const char *original_;
  const size_t stride_;
  const GuardedMemory memory_;
  size_t jump_;  // in copies
  size_t offset_ = 0;
};

}  // namespace widen::harness
