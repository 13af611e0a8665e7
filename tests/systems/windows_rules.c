/* Windows' calling rules: a function keeps xmm6 to xmm15, and touches a large frame page by page.
 * The bare function jumps straight to its pipeline, so no compiled C++ could mend either. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

#include "rules.h"

enum { kSide = 64 };
static float a[kSide * kSide], b[kSide * kSide], out[kSide * kSide];
static uint8_t given[10][16], kept[10][16];

#define EACH(DO) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define LOAD(n) __asm__ volatile("movups %0, %%xmm" #n : : "m"(given[n - 6]) : "xmm" #n);
#define STORE(n) __asm__ volatile("movups %%xmm" #n ", %0" : "=m"(kept[n - 6]));

static DWORD WINAPI multiply(void *unused) {
  (void)unused;
  for (int round = 0; round < 2; ++round) { /* the first only finds the pipeline */
    EACH(LOAD)
    tiny_bare(a, b, out);
    EACH(STORE)
  }
  const widen_context one = {
      .struct_size = sizeof(one), .target = WIDEN_TARGET_X86_AVX2, .threads = 1};
  /* Short lines take the pipeline with the large frame. */
  const widen_reduce_args args = {.struct_size = sizeof(args),
                                  .context = &one,
                                  .in = WIDEN_DENSE(a, WIDEN_F32, kSide, kSide),
                                  .out = WIDEN_DENSE(out, WIDEN_F32, kSide),
                                  .axes = (const int32_t[]){1},
                                  .axis_count = 1};
  return deep(&args, NULL);
}

int main(void) {
  for (int at = 0; at < kSide * kSide; ++at) a[at] = b[at] = 2;
  for (size_t at = 0; at < sizeof(given); ++at) given[at / 16][at % 16] = (uint8_t)(at + 1);
  /* A new thread, of whose stack only the first page is there. */
  const HANDLE thread = CreateThread(NULL, 4096, multiply, NULL, 0, NULL);
  DWORD status = 1;
  WaitForSingleObject(thread, INFINITE);
  GetExitCodeThread(thread, &status);
  printf("%s, %g\n", memcmp(given, kept, sizeof(given)) == 0 ? "kept" : "lost", out[0]);
  return (int)status;
}
