// How many threads a call gets when its context does not say.
#pragma once

#include <sched.h>

#include "runtime/tables/status.h"

namespace widen {

// WIDEN_NUM_THREADS, or else usable_thread_count(). Both are read once.
widen_status default_thread_count(int32_t &threads, widen_error *error);

// The least of OMP_NUM_THREADS, the cgroup's quota, and the CPUs of this thread and the main one.
int32_t usable_thread_count();

// The default, for a call that has work for `wanted` threads, which is more. The first caller may
// have been pinned, so this looks at the CPUs again, seldom enough to cost such calls nothing.
int32_t revised_thread_count(double wanted);

struct Cpus {
  cpu_set_t set;
  int32_t count;
  bool are_callers;
};

// Where `threads` threads should run: on the caller's CPUs, and the main thread's if those are few.
Cpus cpus_for(int32_t threads);

// The tightest CPU quota on this process's cgroup and its ancestors, in whole CPUs; 0 for none.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
int32_t cgroup_cpu_limit(const char *membership, const char *mount);

}  // namespace widen
