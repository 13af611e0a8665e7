// What Linux says in files. The paths are arguments, so that tests can give their own.
#pragma once

#include <cstdint>

namespace widen::os {

// The tightest CPU quota on this process's cgroup and its ancestors, in whole CPUs; 0 for none.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
int32_t cgroup_cpu_limit(const char *membership, const char *mount);

// Whether the scheduler rates some CPU well below another. `folder` is like
// /sys/devices/system/cpu.
bool has_unequal_capacities(const char *folder);

}  // namespace widen::os
