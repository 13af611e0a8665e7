#include "runtime/core/thread_pool.h"

#include <algorithm>
#include <new>

namespace widen {
namespace {

// Covers the gap between the layers of a model, and costs an idle program nothing that shows.
constexpr int64_t kSpinNanoseconds = 300'000;

// Returns whether `word` left `value` while spinning.
bool spin_while(const std::atomic<int32_t> &word, int32_t value) {
  const int64_t deadline = os::now_nanoseconds() + kSpinNanoseconds;
  do {
    for (int i = 0; i < 64; ++i) {
      if (word.load(std::memory_order_acquire) != value) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    os::yield();  // with more threads than cores, the awaited one may need this core
  } while (os::now_nanoseconds() < deadline);
  return false;
}

// Returns whether `word` left `value` in time.
bool sleep_while(os::Futex &word, int32_t value) {
  constexpr int32_t kLongestIdleMilliseconds = 500;
  while (word.load() == value) {
    if (!word.sleep(value, kLongestIdleMilliseconds)) return false;
  }
  return true;
}

ThreadPool shared_pool;

// Workers must not outlive their code when a shared library is unloaded.
__attribute__((destructor)) void stop_shared_pool() {
  if (!os::kThreadsKeepTheirCode) shared_pool.stop();
}

}  // namespace

bool ThreadPool::acquire() {
  const int64_t process = os::process_id();
  // A holder in another process is a parent's thread, which did not come through the fork.
  if (holder_.exchange(process, std::memory_order_acquire) == process) return false;
  if (workers_process_ != process) {
    workers_process_ = process;
    fewest_cpus_ = 0;
    for (Worker &worker : workers_) worker.state.store(kAbsent, std::memory_order_relaxed);
    stopping_ = false;
    for (std::atomic<bool> &share : unclaimed_) share.store(false, std::memory_order_relaxed);
    for (os::Futex *word : {&unfinished_, &generation_}) new (word) os::Futex;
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
      worker->thread.join();
    }
    start(*worker, shares);
    if (worker->state.load() == kAbsent) return;
  }
}

void ThreadPool::start(Worker &worker, int32_t shares) {
  const int32_t cpus = os::cpus_for(shares);
  if (fewest_cpus_ == 0 || cpus < fewest_cpus_) fewest_cpus_ = cpus;
  const auto body = [](void *self) {
    static_cast<Worker *>(self)->pool->work(*static_cast<Worker *>(self));
  };
  worker.pool = this;
  worker.state = kWorking;
  if (!worker.thread.start(body, &worker, shares)) worker.state = kAbsent;
}

void ThreadPool::join_workers() {
  stopping_ = true;
  announce();
  for (Worker &worker : workers_) {
    if (worker.state.load() == kAbsent) continue;
    worker.thread.join();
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
    if (unfinished_.fetch_sub(1) == 1 && caller_sleeps_.load()) unfinished_.wake_all();
  }
}

void ThreadPool::work(Worker &worker) {
  const auto number = static_cast<int32_t>(&worker - workers_) + 1;
  while (true) {
    const int32_t seen = generation_.load();
    if (stopping_.load()) return;
    help(number);
    if (spin_while(generation_, seen)) continue;
    ++sleepers_;
    const bool woken = sleep_while(generation_, seen);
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
  if (sleepers_.load() > 0) generation_.wake_all();
}

void ThreadPool::run(int32_t count, widen_task task, void *closure) {
  if (count <= 1 || !acquire()) {
    for (int32_t index = 0; index < count; ++index) task(closure, index);
    return;
  }
  const int32_t shares = std::min(count, kMaxThreads);
  // Workers that a pinned caller started make way for ones that can spread out.
  if (fewest_cpus_ != 0 && fewest_cpus_ < shares && fewest_cpus_ < os::cpus_for(shares))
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

WIDEN_SHARED void widen_shared_parallel_for(void * /*user*/, int32_t count, widen_task task,
                                            void *closure) {
  widen::shared_pool.run(count, task, closure);
}
