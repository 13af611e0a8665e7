// macOS and iOS.
#if defined(__APPLE__)

#include <sys/sysctl.h>

#include <algorithm>
#include <cerrno>

#include "runtime/system/system.h"
#include "runtime/system/x86.h"

namespace widen::os {
namespace {

// 0 if this release does not know the name. A value of 32 bits fills the low half.
int64_t ask(const char *name) {
  int64_t value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

#if defined(__x86_64__)
// The system turns AVX-512's registers on only when a thread first uses them.
X86Report x86_report() {
  constexpr uint64_t kAvx512State = 0xE0;
  X86Report report = ask_x86_cpu();
  if (ask("hw.optional.avx512f") != 0) report.xcr0 |= kAvx512State;
  return report;
}
#else
ArmReport arm_report() {
  return {ask("hw.optional.arm.FEAT_FP16") != 0, ask("hw.optional.arm.FEAT_DotProd") != 0,
          ask("hw.optional.arm.FEAT_I8MM") != 0};
}
#endif

// The cores of a cluster share theirs. Level 0 is the fastest.
int64_t level2_cache_bytes() {
  const int64_t cores = ask("hw.perflevel0.cpusperl2");
  const int64_t shared = ask("hw.perflevel0.l2cachesize");
  return cores > 0 && shared > 0 ? shared / cores : ask("hw.l2cachesize");
}

bool has_unequal_cores() {
  return ask("hw.nperflevels") > 1;
}

int32_t most_cpus() {
  return static_cast<int32_t>(std::max<int64_t>(ask("hw.logicalcpu"), 1));
}

// No thread can be tied to a CPU here.
int32_t cpus_for(int32_t /*threads*/) {
  static std::atomic<int32_t> known{0};
  return known.load() != 0 ? known.load() : known = most_cpus();
}

void Thread::place(int32_t /*threads*/) {}

// The system's own futex is private before macOS 14.4 and iOS 17.4.
bool Futex::sleep(int32_t value, int32_t milliseconds) {
  const timespec longest{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  pthread_mutex_lock(&mutex_);
  const int result =
      load() == value ? pthread_cond_timedwait_relative_np(&changed_, &mutex_, &longest) : 0;
  pthread_mutex_unlock(&mutex_);
  return result != ETIMEDOUT;
}

void Futex::wake_all() {
  pthread_mutex_lock(&mutex_);
  pthread_cond_broadcast(&changed_);
  pthread_mutex_unlock(&mutex_);
}

}  // namespace widen::os

#endif
