// Memory between two unreadable pages, so that a stray access faults.
#pragma once

#include <cstddef>

namespace widen::harness {

// Which end of the bytes touches its guard page. The other end has less than a page of slack.
enum class Guard { kAfter, kBefore };

// Starts as zeros. Pages that are never touched cost nothing.
class GuardedMemory {
 public:
  // Throws std::system_error.
  explicit GuardedMemory(size_t bytes, Guard guard = Guard::kAfter);
  GuardedMemory(const GuardedMemory &) = delete;
  GuardedMemory &operator=(const GuardedMemory &) = delete;
  ~GuardedMemory();

  char *data() const { return data_; }
  size_t size() const { return size_; }

  // All that lies between the guard pages, slack included.
  char *begin() const { return begin_; }
  char *end() const { return end_; }

  void forbid_writes() const;
  void forbid_access() const;

 private:
  void protect(int access) const;

  char *begin_;
  char *end_;
  char *data_;
  size_t size_;
};

}  // namespace widen::harness
