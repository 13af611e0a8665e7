// What Python cannot do: a timing loop with no overhead, and the machine's limits.
#include <atomic>
#include <cstdint>

#include "apps/harness/timer.h"
#include "runtime/tables/targets.h"

namespace {

// Every function that is timed takes only pointers and integers, and at most this many.
struct Call {
  using P = void *;
  void (*function)(P, P, P, P, P, P, P, P, P, P, P, P, P);
  P a[13];
};

#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
uint64_t
read_words(const uint64_t *words, int64_t count) {
  uint64_t seen = 0;
#pragma GCC unroll 2
  for (int64_t at = 0; at < count; ++at) seen |= words[at];
  return seen;
}

template <typename Task>
void on_each_thread(const widen_context &context, Task task) {
  const auto call = [](void *closure, int32_t index) { (*static_cast<Task *>(closure))(index); };
  context.parallel_for(context.parallel_user, context.threads, call, &task);
}

}  // namespace

extern "C" {

const char *bench_host() {
  return widen::target_info(widen::best_available_target()).name;
}

// Each thread reads one stretch, in order, with the widest vectors that the CPU has.
uint64_t bench_read(const widen_context *context, const uint64_t *words, int64_t bytes) {
  const int64_t stretch = bytes / 8 / context->threads;
  std::atomic<uint64_t> seen{0};
  on_each_thread(*context,
                 [&](int32_t index) { seen |= read_words(words + index * stretch, stretch); });
  return seen;
}

void bench_on_threads(const widen_context *context, void (*loop)(int64_t), int64_t rounds) {
  on_each_thread(*context, [=](int32_t) { loop(rounds); });
}

// Makes `count` calls, going round the list from `first`. Returns the seconds taken.
double bench_time(const Call *calls, int64_t length, int64_t first, int64_t count) {
  const double start = widen::harness::now();
  for (int64_t index = first; count > 0; --count, index = index + 1 == length ? 0 : index + 1) {
    const auto &[function, a] = calls[index];
    function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
  }
  return widen::harness::now() - start;
}

#if defined(__x86_64__)
// Runs `rounds` times 12 independent instructions on zeros. The asm text is per register.
#define WIDEN_PEAK(name, text)                                                                \
  void name(int64_t rounds) {                                                                 \
    __asm__ volatile("vzeroall\n1:\n.irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" text                  \
                     "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                    \
                     : "+r"(rounds)                                                           \
                     :                                                                        \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",  \
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"); \
  }
WIDEN_PEAK(bench_peak_fma256, "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r")
WIDEN_PEAK(bench_peak_fma512, "vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r")
#endif
}
