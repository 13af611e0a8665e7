// How many threads a call gets when its context does not say, and how finely they share it.
#pragma once

#include <atomic>

#include "runtime/tables/status.h"

namespace widen {

// WIDEN_NUM_THREADS, or else usable_thread_count(). Both are read once.
widen_status default_thread_count(int32_t &threads, widen_error *error);

// The least of OMP_NUM_THREADS and the CPUs that the system allows.
int32_t usable_thread_count();

// The default, for a call that has work for `wanted` threads, which is more. The first caller may
// have been pinned, so this looks at the CPUs again, seldom enough to cost such calls nothing.
int32_t revised_thread_count(double wanted);

// The even shares that work for `threads` threads should be cut into. Where cores are unequal,
// each gets several, so that the fast ones can take most of a slow one's.
int32_t shares_for(int32_t threads);
// 0 until the system has been asked. Tests set it.
extern std::atomic<int32_t> shares_per_thread;

}  // namespace widen
