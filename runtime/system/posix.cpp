// What Linux, Android and Apple's systems have in common.
#if !defined(_WIN32)

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <initializer_list>

#include "runtime/system/system.h"

namespace widen::os {

bool Thread::start(void (*body)(void *), void *argument, int32_t threads) {
  // The application's signals belong on its own threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &previous);

  body_ = body;
  argument_ = argument;
  is_placed_ = false;
  const auto run = [](void *self) -> void * {
    const auto &thread = *static_cast<Thread *>(self);
    // Placing a thread that has ended would move the caller in its stead.
    while (!thread.is_placed_.load()) yield();
    thread.body_(thread.argument_);
    return nullptr;
  };
  const bool started = pthread_create(&handle_, nullptr, run, this) == 0;
  if (started) place(threads);
  is_placed_ = true;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return started;
}

void Thread::join() {
  pthread_join(handle_, nullptr);
}

void Mutex::lock() {
  pthread_mutex_lock(&state_);
}

void Mutex::unlock() {
  pthread_mutex_unlock(&state_);
}

void yield() {
  sched_yield();
}

int64_t now_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

int64_t process_id() {
  return getpid();
}

// Android has aligned_alloc only from release 9.
void *allocate(size_t alignment, size_t bytes) {
  void *memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
#if defined(MADV_HUGEPAGE)
  if (alignment == kHugePageBytes) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release(void *memory) {
  free(memory);
}

}  // namespace widen::os

#endif
