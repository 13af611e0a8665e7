// Linux and Android. An archive that was compiled for glibc must link with musl too, so this calls
// only what both have.
#if defined(__linux__)

#include "runtime/system/linux.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <ctime>

#include "runtime/system/numbers.h"
#include "runtime/system/system.h"
#include "runtime/system/x86.h"

namespace widen::os {
namespace {

// From <linux/futex.h>, which musl's compilers do not see.
constexpr int kFutexWait = 128, kFutexWake = 129;

// Reads up to two numbers, of which a word such as "max" is 0. No file leaves them as they were.
void read_numbers(const char *folder, const char *name, int64_t *first, int64_t *second = nullptr) {
  char text[640];
  snprintf(text, sizeof(text), "%s/%s", folder, name);
  FILE *file = fopen(text, "re");
  if (file == nullptr) return;
  if (const char *rest = fgets(text, sizeof(text), file)) {
    *first = read_number(rest);
    if (second != nullptr) *second = read_number(rest);
  }
  fclose(file);
}

int32_t quota_of(const char *folder) {
  int64_t quota = 0;
  int64_t period = 0;
  read_numbers(folder, "cpu.max", &quota, &period);  // version 2
  read_numbers(folder, "cpu.cfs_quota_us", &quota);
  read_numbers(folder, "cpu.cfs_period_us", &period);
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int32_t>(std::min<int64_t>((quota - 1) / period + 1, CPU_SETSIZE));
}

int32_t tighter(int32_t limit, int32_t other) {
  return limit == 0 || (other != 0 && other < limit) ? other : limit;
}

int32_t online_cpus() {
  return static_cast<int32_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

struct Cpus {
  cpu_set_t set;
  int32_t count;
  bool are_callers;
};

// The caller's CPUs, and the main thread's if those are too few.
Cpus find_cpus(int32_t threads) {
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

}  // namespace

#if defined(__x86_64__)
X86Report x86_report() {
  return ask_x86_cpu();
}
#else
ArmReport arm_report() {
  // HWCAP_FPHP and HWCAP_ASIMDHP, HWCAP_ASIMDDP, and HWCAP2_I8MM, which older headers lack.
  constexpr uint64_t kFp16 = 3 << 9, kDot = 1 << 20, kI8mm = 1 << 13;
  const uint64_t first = getauxval(AT_HWCAP);
  return {(first & kFp16) == kFp16, (first & kDot) != 0, (getauxval(AT_HWCAP2) & kI8mm) != 0};
}
#endif

int64_t level2_cache_bytes() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  return std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L);
#else
  return 0;
#endif
}

bool has_unequal_capacities(const char *folder) {
  int64_t least = INT32_MAX;
  int64_t most = 0;
  for (int cpu = 0;; ++cpu) {
    char name[32];
    snprintf(name, sizeof(name), "cpu%d/cpu_capacity", cpu);
    int64_t capacity = 0;
    read_numbers(folder, name, &capacity);
    if (capacity <= 0) return least < most - most / 5;
    least = std::min(least, capacity);
    most = std::max(most, capacity);
  }
}

bool has_unequal_cores() {
#if defined(__ANDROID__)
  return true;  // nearly every phone has, and an app may not be allowed to ask
#else
  return has_unequal_capacities("/sys/devices/system/cpu");
#endif
}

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
      char folder[600];
      snprintf(folder, sizeof(folder), "%s/%s%s", mount, controllers, path);
      limit = tighter(limit, quota_of(folder));
    }
  }
  fclose(file);
  return limit;
}

int32_t most_cpus() {
  return tighter(online_cpus(), cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

int32_t cpus_for(int32_t threads) {
  return find_cpus(threads).count;
}

void Thread::place(int32_t threads) {
  const Cpus cpus = find_cpus(threads);
  if (cpus.are_callers) return;
#if defined(__ANDROID__)
  sched_setaffinity(pthread_gettid_np(handle_), sizeof(cpus.set), &cpus.set);
#else
  pthread_setaffinity_np(handle_, sizeof(cpus.set), &cpus.set);
#endif
}

bool Futex::sleep(int32_t value, int32_t milliseconds) {
  const timespec longest{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  return syscall(SYS_futex, this, kFutexWait, value, &longest) == 0 || errno != ETIMEDOUT;
}

void Futex::wake_all() {
  syscall(SYS_futex, this, kFutexWake, INT32_MAX);
}

}  // namespace widen::os

#endif
