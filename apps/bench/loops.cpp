// What Python cannot do: a timing loop with no overhead, and the machine's arithmetic peaks.
#include <cstdint>

#include "apps/harness/timer.h"

namespace {

// Every function that is timed takes only pointers and integers, and at most this many.
struct Call {
  using P = void *;
  void (*function)(P, P, P, P, P, P, P, P, P, P, P, P, P);
  P a[13];
};

}  // namespace

extern "C" {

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
WIDEN_PEAK(bench_peak_bf16, "vdpbf16ps %%zmm14, %%zmm15, %%zmm\\r")
WIDEN_PEAK(bench_peak_vnni, "vpdpbusd %%zmm14, %%zmm15, %%zmm\\r")
WIDEN_PEAK(bench_peak_vnni256, "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r")
WIDEN_PEAK(bench_peak_bytes256,
           "vpmaddubsw %%ymm14, %%ymm15, %%ymm12\nvpaddw %%ymm12, %%ymm\\r, %%ymm\\r")
WIDEN_PEAK(bench_peak_bytes512,
           "vpmaddubsw %%zmm14, %%zmm15, %%zmm12\nvpaddw %%zmm12, %%zmm\\r, %%zmm\\r")
#elif defined(__aarch64__)
// Runs `rounds` times 16 of `sdot vR.4s, v0.16b, v1.16b`, encoded so as to need no compiler flag.
void bench_peak_sdot(int64_t rounds) {
  __asm__ volatile(
      "1:\n.irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n.inst 0x4e819400 + \\r\n.endr\n"
      "subs %0, %0, 1\nb.ne 1b"
      : "+r"(rounds)
      :
      : "cc", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27",
        "v28", "v29", "v30", "v31");
}
#endif
}
