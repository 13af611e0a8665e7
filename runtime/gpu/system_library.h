// What the drivers share.
#pragma once

#include <mutex>

#include "runtime/include/widen_types.h"
#include "runtime/system/system.h"

namespace widen::gpu {

// Finds functions in a library that stays loaded.
class SystemLibrary {
 public:
  explicit SystemLibrary(const char *name) : handle_(os::load_library(name)) {}

  bool found() const { return handle_ != nullptr; }
  // The first function that was not found, or NULL.
  const char *missing() const { return missing_; }

  template <typename Function>
  void find(const char *name, Function &function) {
    function = reinterpret_cast<Function>(found() ? os::find_function(handle_, name) : nullptr);
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }

 private:
  void *handle_;
  const char *missing_ = nullptr;
};

using Lock = std::lock_guard<os::Mutex>;

// A driver, which is loaded on first use. A fork does not pass it on.
class Loading {
 public:
  // Calls `load` once, and says what is lacking, if anything is. `load` writes that to its
  // argument.
  const char *lack(void (*load)(widen_error *)) {
    const int64_t process = os::process_id();
    int64_t owner = 0;
    const bool owns = owner_.compare_exchange_strong(owner, process) || owner == process;
    if (owns && !is_done_) {
      const Lock lock(mutex_);
      if (!is_done_) load(&failure_);
      is_done_ = true;
    }
    if (is_done_ && failure_.message[0] != '\0') return failure_.message;
    return owns ? nullptr : "a process that did not fork after the driver was first used";
  }
  bool is_owner() const { return owner_.load() == os::process_id(); }

 private:
  std::atomic<int64_t> owner_{0};
  std::atomic<bool> is_done_{false};
  os::Mutex mutex_;
  widen_error failure_{};
};

}  // namespace widen::gpu
