// All that the runtime asks of an operating system. linux.cpp (which serves Android too), apple.cpp
// and windows.cpp define it, the first two with posix.cpp. Each is empty on the other systems.
// The float mode, which must be inline, is in float_mode.h.
//
// std::thread and std::mutex would bring the C++ library, and std::atomic cannot wait in C++17.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#if !defined(_WIN32)
#include <pthread.h>
#endif

// A shared function is one that every library brings, and of which a program keeps one. MinGW's
// linker finds no weak function in an archive. A hidden function is exported by no shared library.
#if defined(_WIN32)
#define WIDEN_SHARED __attribute__((used)) inline
#define WIDEN_HIDDEN
#else
#define WIDEN_SHARED __attribute__((weak))
#define WIDEN_HIDDEN __attribute__((visibility("hidden")))
#endif

namespace widen::os {

// The CPU.

// What CPUID reports, and which registers the system saves.
struct X86Report {
  uint32_t leaf1_ecx, leaf7_ebx, leaf7_ecx, leaf7_1_eax, extended1_ecx;
  uint64_t xcr0;
};
// The extensions beyond NEON.
struct ArmReport {
  bool fp16, dot, i8mm;
};
// Only that of the CPU's own family is defined.
X86Report x86_report();
ArmReport arm_report();

// The share of one core, or 0 if it is unknown.
int64_t level2_cache_bytes();
// As in a phone, where some are much slower than the rest.
bool has_unequal_cores();

// The cores allowed.

// The most that this process could ever keep busy.
int32_t most_cpus();
// How many `threads` threads would run on, if they were started now.
int32_t cpus_for(int32_t threads);

// Threads and waiting.

// Whether a library that has started one stays loaded. Windows also ends a process's threads before
// a DLL's destructors run, whatever locks they hold.
#if defined(_WIN32)
inline constexpr bool kThreadsKeepTheirCode = true;
#else
inline constexpr bool kThreadsKeepTheirCode = false;
#endif

class Thread {
 public:
  // As one of `threads` that are to run side by side. Returns false if the system refuses.
  bool start(void (*body)(void *), void *argument, int32_t threads);
  void join();

 private:
  void (*body_)(void *) = nullptr;
  void *argument_ = nullptr;
#if defined(_WIN32)
  void *handle_ = nullptr;
#else
  // Gives it the CPUs that cpus_for() counts.
  void place(int32_t threads);

  pthread_t handle_{};
  std::atomic<bool> is_placed_{false};
#endif
};

class Mutex {
 public:
  void lock();
  void unlock();

 private:
#if defined(_WIN32)
  void *state_ = nullptr;
#else
  pthread_mutex_t state_ = PTHREAD_MUTEX_INITIALIZER;
#endif
};

// A number that threads can wait on. A forked child must construct it again.
class Futex : public std::atomic<int32_t> {
 public:
  constexpr Futex() : atomic(0) {}

  // Sleeps if it holds `value`, until it is woken, or for no reason. Returns false if
  // `milliseconds` have passed.
  bool sleep(int32_t value, int32_t milliseconds);
  void wake_all();

#if defined(_WIN32)
 private:
  void *mutex_ = nullptr, *changed_ = nullptr;
#elif defined(__APPLE__)
 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
#endif
};

void yield();
int64_t now_nanoseconds();
// It is not 0, and changes with a fork.
int64_t process_id();

// Memory.

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;

// NULL if there is none. The alignment of a huge page asks for such pages.
void *allocate(size_t alignment, size_t bytes);
void release(void *memory);
// Addresses with no memory behind them, or NULL.
void *reserve_addresses(size_t bytes);
void release_addresses(void *first, size_t bytes);

// The GPUs' drivers.

#if defined(_WIN32)
inline constexpr const char *kCudaLibrary = "nvcuda.dll", *kVulkanLibrary = "vulkan-1.dll";
#elif defined(__ANDROID__)
inline constexpr const char *kCudaLibrary = "libcuda.so", *kVulkanLibrary = "libvulkan.so";
#else
inline constexpr const char *kCudaLibrary = "libcuda.so.1", *kVulkanLibrary = "libvulkan.so.1";
#endif

// Both give NULL for what is not there. A library stays loaded.
void *load_library(const char *name);
void *find_function(void *library, const char *name);

}  // namespace widen::os
