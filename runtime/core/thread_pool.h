// The threads behind a context's parallel_for.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/include/widen_types.h"
#include "runtime/system/system.h"

namespace widen {

inline constexpr int kMaxThreads = 1024;

// Workers start on demand, spin briefly after each job, and then sleep. After half a second they
// end, so they never keep a process alive. One caller at a time has them; any other runs its own
// tasks. A forked child starts workers of its own.
//
// Each thread first tries the task of its own number, the caller being 0, so that a repeated job
// finds its data in that core's caches. It then takes those that nobody has begun.
class ThreadPool {
 public:
  void run(int32_t count, widen_task task, void *closure);
  // Joins the workers, unless a job is running. A later run starts new ones.
  void stop();

 private:
  enum State { kAbsent, kWorking, kRetired };  // a retired worker has yet to be joined
  struct Worker {
    ThreadPool *pool;
    os::Thread thread;
    std::atomic<State> state;
  };

  bool acquire();
  void grow(int32_t shares);
  void start(Worker &worker, int32_t shares);
  void join_workers();
  void work(Worker &worker);
  void help(int32_t number);
  void announce();

  std::atomic<int64_t> holder_{0};  // the process of the caller who has the pool
  int64_t workers_process_ = 0;
  int32_t fewest_cpus_ = 0;  // that any worker may run on; 0 before the first
  Worker workers_[kMaxThreads] = {};

  // A small job is handed over in one cache line.
  alignas(64) widen_task task_ = nullptr;
  void *closure_ = nullptr;
  int32_t count_ = 0;
  std::atomic<bool> stopping_{false};
  std::atomic<int32_t> shares_{0};  // share i is every kMaxThreads-th task from i
  os::Futex unfinished_;
  os::Futex generation_;  // changes with each job
  std::atomic<int32_t> sleepers_{0};
  std::atomic<bool> caller_sleeps_{false};
  std::atomic<bool> unclaimed_[kMaxThreads] = {};
};

}  // namespace widen

// The pool of calls that bring none. All Widen libraries in a program share one.
extern "C" WIDEN_API void widen_shared_parallel_for(void *user, int32_t count, widen_task task,
                                                    void *closure);
