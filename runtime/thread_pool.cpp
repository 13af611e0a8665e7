#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <ctime>

namespace widen {
namespace {

// Covers the gap between the layers of a model, and costs an idle program nothing that shows.
constexpr int64_t kSpinNanoseconds = 300'000;

int64_t now_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Returns whether `word` left `value` while spinning.
bool spin_while(const std::atomic<int32_t> &word, int32_t value) {
  const int64_t deadline = now_nanoseconds() + kSpinNanoseconds;
  do {
    for (int i = 0; i < 64; ++i) {
      if (word.load(std::memory_order_acquire) != value) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    sched_yield();  // with more threads than cores, the awaited one may need this core
  } while (now_nanoseconds() < deadline);
  return false;
}

void sleep_while(std::atomic<int32_t> &word, int32_t value) {
  while (word.load() == value) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void wake_all(std::atomic<int32_t> &word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

ThreadPool shared_pool;

// Workers must not outlive their code when a shared library is unloaded.
__attribute__((destructor)) void stop_shared_pool() {
  shared_pool.stop();
}

}  // namespace

bool ThreadPool::acquire() {
  const pid_t process = getpid();
  // A holder in another process is a parent's thread, which did not come through the fork.
  if (holder_.exchange(process, std::memory_order_acquire) == process) return false;
  if (workers_process_ != process) {
    workers_process_ = process;
    worker_count_ = 0;
    numbered_workers_ = 0;
    stopping_ = false;
    for (std::atomic<bool> &share : unclaimed_) share.store(false, std::memory_order_relaxed);
    sleepers_ = 0;
    caller_sleeps_ = false;
  }
  return true;
}

void ThreadPool::grow(int32_t workers) {
  if (worker_count_ >= workers) return;
  // The application's signals belong on its own threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const auto start = [](void *pool) -> void * {
    static_cast<ThreadPool *>(pool)->work();
    return nullptr;
  };
  // If the system refuses a thread, those that exist do its share.
  while (worker_count_ < workers &&
         pthread_create(&workers_[worker_count_], nullptr, start, this) == 0) {
    ++worker_count_;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

// `shares` may be that of an earlier job. Only a claim makes the job safe to read.
void ThreadPool::help(int32_t number) {
  const int32_t shares = shares_.load();
  if (number >= shares) return;
  for (int32_t step = 0; step < shares; ++step) {
    const int32_t share = (number + step) % shares;
    if (!unclaimed_[share].load() || !unclaimed_[share].exchange(false)) continue;
    for (int64_t index = share; index < count_; index += kMaxThreads)
      task_(closure_, static_cast<int32_t>(index));
    if (unfinished_.fetch_sub(1) == 1 && caller_sleeps_.load()) wake_all(unfinished_);
  }
}

void ThreadPool::work() {
  const int32_t number = ++numbered_workers_;
  while (true) {
    const int32_t seen = generation_.load();
    if (stopping_.load()) return;
    help(number);
    if (spin_while(generation_, seen)) continue;
    ++sleepers_;
    sleep_while(generation_, seen);
    --sleepers_;
  }
}

void ThreadPool::announce() {
  ++generation_;
  if (sleepers_.load() > 0) wake_all(generation_);
}

void ThreadPool::run(int32_t count, widen_task task, void *closure) {
  if (count <= 1 || !acquire()) {
    for (int32_t index = 0; index < count; ++index) task(closure, index);
    return;
  }
  const int32_t shares = std::min(count, kMaxThreads);
  grow(shares - 1);
  task_ = task;
  closure_ = closure;
  count_ = count;
  unfinished_.store(shares, std::memory_order_relaxed);
  shares_.store(shares, std::memory_order_relaxed);
  for (int32_t share = 0; share < shares; ++share)
    unclaimed_[share].store(true, std::memory_order_release);
  announce();
  help(0);
  for (int32_t left = unfinished_.load(); left != 0; left = unfinished_.load()) {
    if (spin_while(unfinished_, left)) continue;
    caller_sleeps_ = true;
    sleep_while(unfinished_, left);
    caller_sleeps_ = false;
  }
  holder_.store(0, std::memory_order_release);
}

void ThreadPool::stop() {
  if (!acquire()) return;
  stopping_ = true;
  announce();
  for (; worker_count_ > 0; --worker_count_) pthread_join(workers_[worker_count_ - 1], nullptr);
  numbered_workers_ = 0;
  stopping_ = false;
  holder_.store(0, std::memory_order_release);
}

}  // namespace widen

__attribute__((weak)) void widen_shared_parallel_for(void * /*user*/, int32_t count,
                                                     widen_task task, void *closure) {
  widen::shared_pool.run(count, task, closure);
}
