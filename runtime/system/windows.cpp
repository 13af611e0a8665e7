// Windows 8 and later.
#if defined(_WIN32)

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>

#include <algorithm>

#include "runtime/system/system.h"
#include "runtime/system/x86.h"

// Halide compiles for Microsoft's runtime. Its objects name a marker that only some MinGWs define,
// and a frame over 4 KiB calls __chkstk, to touch each page in turn.
#if defined(__x86_64__)
__asm__(".comm _fltused, 4");
extern "C" WIDEN_SHARED __attribute__((naked)) void __chkstk() {
  __asm__("jmp ___chkstk_ms");
}
#endif

namespace widen::os {
namespace {

template <typename Visit>
void for_each(LOGICAL_PROCESSOR_RELATIONSHIP kind, const Visit &visit) {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &bytes);
  auto *first = static_cast<char *>(allocate(alignof(Record), bytes));
  const auto record = [&](DWORD at) { return reinterpret_cast<Record *>(first + at); };
  if (first != nullptr && GetLogicalProcessorInformationEx(kind, record(0), &bytes) != 0) {
    for (DWORD at = 0; at < bytes; at += record(at)->Size) visit(*record(at));
  }
  release(first);
}

}  // namespace

#if defined(__x86_64__)
X86Report x86_report() {
  return ask_x86_cpu();
}
#else
ArmReport arm_report() {
  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE and its I8MM twin, which older headers lack. Only the
  // newest releases report FP16, which each of these CPUs with the dot product has.
  constexpr DWORD kDot = 43, kI8mm = 66;
  const bool dot = IsProcessorFeaturePresent(kDot) != 0;
  return {dot, dot, IsProcessorFeaturePresent(kI8mm) != 0};
}
#endif

// Where a cache is shared, it is also the larger.
int64_t level2_cache_bytes() {
  int64_t least = 0;
  for_each(RelationCache, [&](const auto &record) {
    if (record.Cache.Level == 2 && (least == 0 || record.Cache.CacheSize < least))
      least = record.Cache.CacheSize;
  });
  return least;
}

bool has_unequal_cores() {
  bool has = false;
  for_each(RelationProcessorCore, [&](const auto &record) {
    // The byte after the flags is EfficiencyClass, which older headers lack. With equal cores it is
    // 0.
    has |= (&record.Processor.Flags)[1] != 0;
  });
  return has;
}

int32_t most_cpus() {
  return std::max<int32_t>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

// A new thread takes the affinity of the process, not of its parent. A process that spans groups of
// processors has no mask.
int32_t cpus_for(int32_t /*threads*/) {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own != 0 ? __builtin_popcountll(own) : most_cpus();
}

bool Thread::start(void (*body)(void *), void *argument, int32_t /*threads*/) {
  // No thread can end while a DLL is being unloaded, so one that has started threads stays.
  HMODULE module = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const char *>(body), &module);
  body_ = body;
  argument_ = argument;
  const auto run = [](void *self) -> DWORD {
    static_cast<Thread *>(self)->body_(static_cast<Thread *>(self)->argument_);
    return 0;
  };
  handle_ = CreateThread(nullptr, 0, run, this, 0, nullptr);
  return handle_ != nullptr;
}

void Thread::join() {
  WaitForSingleObject(handle_, INFINITE);
  CloseHandle(handle_);
}

void Mutex::lock() {
  AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&state_));
}

void Mutex::unlock() {
  ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&state_));
}

// WaitOnAddress would need a library, which toolchains name differently.
bool Futex::sleep(int32_t value, int32_t milliseconds) {
  auto *mutex = reinterpret_cast<SRWLOCK *>(&mutex_);
  auto *changed = reinterpret_cast<CONDITION_VARIABLE *>(&changed_);
  AcquireSRWLockExclusive(mutex);
  const bool in_time =
      load() != value || SleepConditionVariableSRW(changed, mutex, milliseconds, 0) != 0;
  ReleaseSRWLockExclusive(mutex);
  return in_time;
}

void Futex::wake_all() {
  AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&mutex_));
  WakeAllConditionVariable(reinterpret_cast<CONDITION_VARIABLE *>(&changed_));
  ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&mutex_));
}

void yield() {
  SwitchToThread();
}

int64_t now_nanoseconds() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return static_cast<int64_t>(1e9 * static_cast<double>(ticks.QuadPart) /
                              static_cast<double>(rate.QuadPart));
}

int64_t process_id() {
  return GetCurrentProcessId();
}

// Large pages need a privilege here, so their alignment would only waste addresses.
void *allocate(size_t alignment, size_t bytes) {
  return _aligned_malloc(bytes, std::min<size_t>(alignment, 4096));
}

void release(void *memory) {
  _aligned_free(memory);
}

void *reserve_addresses(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
}

void release_addresses(void *first, size_t /*bytes*/) {
  VirtualFree(first, 0, MEM_RELEASE);
}

// The working folder is no place to look for a driver.
void *load_library(const char *name) {
  return LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void *find_function(void *library, const char *name) {
  return reinterpret_cast<void *>(GetProcAddress(static_cast<HMODULE>(library), name));
}

}  // namespace widen::os

#endif
