#include "runtime/core/thread_count.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/core/thread_pool.h"
#include "runtime/system/numbers.h"

namespace widen {
namespace {

std::atomic<int32_t> known_default{0};
std::atomic<int32_t> known_ceiling{0};   // of the default, if affinity allowed every CPU
std::atomic<int32_t> threads_wanted{0};  // by all calls since the CPUs were last counted

// OMP_NUM_THREADS lists a count for each level of nesting. A bad value is for OpenMP to complain
// of.
int32_t thread_ceiling() {
  const char *setting = getenv("OMP_NUM_THREADS");
  const int64_t limit = setting != nullptr ? os::read_number(setting) : 0;
  const int32_t cpus = std::min(os::most_cpus(), kMaxThreads);
  return limit > 0 && limit < cpus ? static_cast<int32_t>(limit) : cpus;
}

int32_t threads_up_to(int32_t ceiling) {
  return std::min(ceiling, os::cpus_for(ceiling));
}

}  // namespace

std::atomic<int32_t> shares_per_thread{0};

int32_t shares_for(int32_t threads) {
  if (threads == 1) return 1;
  if (shares_per_thread.load() == 0) shares_per_thread = os::has_unequal_cores() ? 4 : 1;
  return threads * shares_per_thread.load();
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
    const char *end = setting;
    const int64_t count = os::read_number(end);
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
