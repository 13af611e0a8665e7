#include "runtime/core/thread_count.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/core/thread_pool.h"

namespace widen {
namespace {

std::atomic<int32_t> known_default{0};
std::atomic<int32_t> known_ceiling{0};   // of the default, if affinity allowed every CPU
std::atomic<int32_t> threads_wanted{0};  // by all calls since the CPUs were last counted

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

// The variable lists a count for each level of nesting. A bad value is for OpenMP to complain of.
int32_t openmp_limit() {
  const char *setting = getenv("OMP_NUM_THREADS");
  return setting != nullptr ? std::clamp<long>(strtol(setting, nullptr, 10), 0, kMaxThreads) : 0;
}

int32_t online_cpus() {
  return std::clamp<long>(sysconf(_SC_NPROCESSORS_ONLN), 1, kMaxThreads);
}

int32_t thread_ceiling() {
  return tighter(tighter(online_cpus(), openmp_limit()),
                 cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

int32_t threads_up_to(int32_t ceiling) {
  return std::min(ceiling, cpus_for(ceiling).count);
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

Cpus cpus_for(int32_t threads) {
  Cpus cpus{{}, 0, true};
  // This fails if the system has more CPUs than a cpu_set_t holds.
  if (sched_getaffinity(0, sizeof(cpus.set), &cpus.set) != 0) return {{}, online_cpus(), true};
  cpus.count = CPU_COUNT(&cpus.set);
  cpu_set_t of_main;
  if (cpus.count >= threads || sched_getaffinity(getpid(), sizeof(of_main), &of_main) != 0)
    return cpus;
  CPU_OR(&cpus.set, &cpus.set, &of_main);
  return {cpus.set, CPU_COUNT(&cpus.set), CPU_COUNT(&cpus.set) == cpus.count};
}

int32_t usable_thread_count() {
  return threads_up_to(thread_ceiling());
}

int32_t revised_thread_count(double wanted) {
  constexpr int32_t kRoundsOfWork = 32;  // for each known thread, from one look to the next
  const int32_t known = known_default.load(std::memory_order_relaxed);
  const int32_t ceiling = known_ceiling.load(std::memory_order_relaxed);
  if (known >= ceiling) return known;
  const int32_t enough = kRoundsOfWork * known;
  if ((threads_wanted += static_cast<int32_t>(std::min<double>(wanted, enough))) < enough)
    return known;
  threads_wanted = 0;
  return known_default = std::max(known, threads_up_to(ceiling));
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
    known_ceiling = thread_ceiling();
    threads = threads_up_to(known_ceiling);
  }
  known_default.store(threads, std::memory_order_relaxed);
  return WIDEN_OK;
}

}  // namespace widen
