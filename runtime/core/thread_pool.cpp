#include "runtime/core/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <ctime>

#include "runtime/core/thread_count.h"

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

// Returns whether `word` left `value` in time.
bool sleep_while(std::atomic<int32_t> &word, int32_t value, const timespec *longest = nullptr) {
  while (word.load() == value) {
    if (syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, longest) != 0 && errno == ETIMEDOUT)
      return false;
  }
  return true;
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
    fewest_cpus_ = 0;
    for (Worker &worker : workers_) worker.state.store(kAbsent, std::memory_order_relaxed);
    stopping_ = false;
    for (std::atomic<bool> &share : unclaimed_) share.store(false, std::memory_order_relaxed);
    sleepers_ = 0;
    caller_sleeps_ = false;
  }
  return true;
}

// If the system refuses a thread, those that exist do its share.
void ThreadPool::grow(int32_t shares) {
  for (Worker *worker = workers_; worker < workers_ + shares - 1; ++worker) {
    State found = worker->state.load();
    if (found == kWorking) continue;
    if (found == kRetired) {
      if (!worker->state.compare_exchange_strong(found, kAbsent)) continue;
      pthread_join(worker->thread, nullptr);
    }
    start(*worker, shares);
    if (worker->state.load() == kAbsent) return;
  }
}

void ThreadPool::start(Worker &worker, int32_t shares) {
  // The application's signals belong on its own threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &previous);

  const Cpus cpus = cpus_for(shares);
  if (fewest_cpus_ == 0 || cpus.count < fewest_cpus_) fewest_cpus_ = cpus.count;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (!cpus.are_callers) pthread_attr_setaffinity_np(&attributes, sizeof(cpus.set), &cpus.set);
  const auto body = [](void *self) -> void * {
    static_cast<Worker *>(self)->pool->work(*static_cast<Worker *>(self));
    return nullptr;
  };
  worker.pool = this;
  worker.state = kWorking;
  if (pthread_create(&worker.thread, &attributes, body, &worker) != 0) worker.state = kAbsent;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void ThreadPool::join_workers() {
  stopping_ = true;
  announce();
  for (Worker &worker : workers_) {
    if (worker.state.load() == kAbsent) continue;
    pthread_join(worker.thread, nullptr);
    worker.state = kAbsent;
  }
  fewest_cpus_ = 0;
  stopping_ = false;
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

void ThreadPool::work(Worker &worker) {
  static constexpr timespec kLongestIdle{0, 500'000'000};
  const auto number = static_cast<int32_t>(&worker - workers_) + 1;
  while (true) {
    const int32_t seen = generation_.load();
    if (stopping_.load()) return;
    help(number);
    if (spin_while(generation_, seen)) continue;
    ++sleepers_;
    const bool woken = sleep_while(generation_, seen, &kLongestIdle);
    --sleepers_;
    if (woken) continue;
    // A job is announced before its workers are looked at, so one side is sure to see the other.
    State retired = worker.state = kRetired;
    if (generation_.load() == seen || !worker.state.compare_exchange_strong(retired, kWorking))
      return;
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
  // Workers that a pinned caller started make way for ones that can spread out.
  if (fewest_cpus_ != 0 && fewest_cpus_ < shares && fewest_cpus_ < cpus_for(shares).count)
    join_workers();
  task_ = task;
  closure_ = closure;
  count_ = count;
  unfinished_.store(shares, std::memory_order_relaxed);
  shares_.store(shares, std::memory_order_relaxed);
  for (int32_t share = 0; share < shares; ++share)
    unclaimed_[share].store(true, std::memory_order_release);
  announce();
  grow(shares);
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
  join_workers();
  holder_.store(0, std::memory_order_release);
}

}  // namespace widen

__attribute__((weak)) void widen_shared_parallel_for(void * /*user*/, int32_t count,
                                                     widen_task task, void *closure) {
  widen::shared_pool.run(count, task, closure);
}
