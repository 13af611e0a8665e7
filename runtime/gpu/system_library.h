// What the drivers share.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

namespace widen::gpu {

// Finds functions in a library that stays loaded.
class SystemLibrary {
 public:
  // A statically linked program finds no symbol, and cannot safely load a driver.
  explicit SystemLibrary(const char *name)
      : handle_(dlsym(RTLD_DEFAULT, "dlopen") != nullptr ? dlopen(name, RTLD_NOW | RTLD_LOCAL)
                                                         : nullptr) {}

  bool found() const { return handle_ != nullptr; }
  // The first function that was not found, or NULL.
  const char *missing() const { return missing_; }

  template <typename Function>
  void find(const char *name, Function &function) {
    function = reinterpret_cast<Function>(found() ? dlsym(handle_, name) : nullptr);
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }

 private:
  void *handle_;
  const char *missing_ = nullptr;
};

class Lock {
 public:
  explicit Lock(pthread_mutex_t &mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  Lock(const Lock &) = delete;
  Lock &operator=(const Lock &) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t &mutex_;
};

inline constexpr const char *kNotAfterFork =
    "a process that did not fork after the driver was first used";

}  // namespace widen::gpu
