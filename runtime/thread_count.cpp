#include "runtime/thread_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/thread_pool.h"

namespace widen {
namespace {

std::atomic<int32_t> known_default{0};

// Reads up to two numbers. A word such as "max" leaves them as they were.
void read_numbers(const Text &folder, const char *name, long *first, long *second) {
  FILE *file = fopen(Text(folder).add("/%s", name).c_str(), "re");
  if (file == nullptr) return;
  char line[64];
  if (fgets(line, sizeof(line), file) != nullptr) {
    char *end = nullptr;
    *first = strtol(line, &end, 10);
    if (second != nullptr) *second = strtol(end, nullptr, 10);
  }
  fclose(file);
}

int32_t quota_of(const Text &folder) {
  long quota = 0;
  long period = 0;
  read_numbers(folder, "cpu.max", &quota, &period);  // version 2
  read_numbers(folder, "cpu.cfs_quota_us", &quota, nullptr);
  read_numbers(folder, "cpu.cfs_period_us", &period, nullptr);
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int32_t>(std::min<int64_t>((quota - 1) / period + 1, kMaxThreads));
}

int32_t tighter(int32_t limit, int32_t other) {
  return limit == 0 || (other != 0 && other < limit) ? other : limit;
}

int32_t allowed_cpus() {
  cpu_set_t set;
  const long cpus = sched_getaffinity(0, sizeof(set), &set) == 0 ? CPU_COUNT(&set)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
  return tighter(static_cast<int32_t>(std::clamp<long>(cpus, 1, kMaxThreads)),
                 cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

}  // namespace

int32_t cgroup_cpu_limit(const char *membership, const char *mount) {
  FILE *file = fopen(membership, "re");
  if (file == nullptr) return 0;
  int32_t limit = 0;
  char line[512];
  // Each line is id:controllers:path. Version 2 has no controllers, and sits at the mount itself.
  while (fgets(line, sizeof(line), file) != nullptr) {
    char *controllers = strchr(line, ':');
    char *path = controllers != nullptr ? strchr(++controllers, ':') : nullptr;
    if (path == nullptr) continue;
    *path++ = '\0';
    path[strcspn(path, "\n")] = '\0';
    for (char *slash = path + strlen(path); slash != nullptr; slash = strrchr(path, '/')) {
      *slash = '\0';
      limit = tighter(limit, quota_of(Text().add("%s/%s%s", mount, controllers, path)));
    }
  }
  fclose(file);
  return limit;
}

widen_status default_thread_count(int32_t &threads, widen_error *error) {
  threads = known_default.load(std::memory_order_relaxed);
  if (threads != 0) return WIDEN_OK;
  const char *setting = getenv("WIDEN_NUM_THREADS");
  if (setting != nullptr && *setting != '\0') {
    char *end = nullptr;
    const long count = strtol(setting, &end, 10);
    if (*end != '\0' || count < 1 || count > kMaxThreads) {
      return WIDEN_INVALID(error, "WIDEN_NUM_THREADS is '%.32s'; set it to a number from 1 to %d",
                           setting, kMaxThreads);
    }
    threads = static_cast<int32_t>(count);
  } else {
    threads = allowed_cpus();
  }
  known_default.store(threads, std::memory_order_relaxed);
  return WIDEN_OK;
}

}  // namespace widen
