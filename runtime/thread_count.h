// How many threads a call gets when its context does not say.
#pragma once

#include "runtime/status.h"

namespace widen {

// WIDEN_NUM_THREADS, or else the least of the affinity mask and the cgroup quota. Read once.
widen_status default_thread_count(int32_t &threads, widen_error *error);

// The tightest CPU quota on this process's cgroup and its ancestors, in whole CPUs; 0 for none.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
int32_t cgroup_cpu_limit(const char *membership, const char *mount);

}  // namespace widen
