/* Prints a checksum for each of four calls into two libraries, and how many threads they started.
 * The vector kernels must give it on one thread and on three, and so must the reference, although
 * the caller rounds upward. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers.h"
#include "products.h"

#if defined(_WIN32)
#include <windows.h>
/* It needs the other first. */
#include <tlhelp32.h>

static int count_threads(void) {
  const HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry = {.dwSize = sizeof(entry)};
  int count = 0;
  for (BOOL more = Thread32First(list, &entry); more; more = Thread32Next(list, &entry))
    count += entry.th32OwnerProcessID == GetCurrentProcessId();
  return count;
}
#else
#include <dirent.h>

static int count_threads(void) {
  DIR *list = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry; list != NULL && (entry = readdir(list)) != NULL;)
    count += entry->d_name[0] != '.';
  return count;
}
#endif

#if defined(__x86_64__)
enum { kVectorTarget = WIDEN_TARGET_X86_AVX2 };
#else
enum { kVectorTarget = WIDEN_TARGET_ARM_NEON };
#endif

enum { kRows = 48, kDepth = 512, kColumns = 256, kRecordBytes = 144, kCount = 1 << 19 };
static float values[kCount], out[kRows * kColumns];
static uint8_t records[kColumns * kDepth / 256][kRecordBytes];
static uint64_t packed[sizeof(records) / 8 + 1024];
static widen_error error;
static int most_threads;

static void fill(void) {
  uint32_t state = 1;
  for (int at = 0; at < kCount; ++at) {
    state = state * 1664525 + 1013904223;
    values[at] = (float)((int32_t)state >> 8) / (1 << 23);
    if (at < (int)sizeof(records)) records[at / kRecordBytes][at % kRecordBytes] = state >> 24;
  }
  /* The high bytes of d and dmin, which must be finite. */
  for (size_t at = 0; at < sizeof(records) / kRecordBytes; ++at)
    records[at][1] = records[at][3] = 0x20;
}

static widen_status run_dense(const widen_context *context) {
  const widen_gemm_args args = {.struct_size = sizeof(args),
                                .context = context,
                                .a = WIDEN_DENSE(values, WIDEN_F32, kRows, kDepth),
                                .b = WIDEN_DENSE(values + 77, WIDEN_F32, kDepth, kColumns),
                                .out = WIDEN_DENSE(out, WIDEN_F32, kRows, kColumns)};
  return dense(&args, &error);
}

static widen_status run_quantized(const widen_context *context) {
  size_t size = 0;
  const widen_pack_args pack = {.struct_size = sizeof(pack),
                                .context = context,
                                .b = WIDEN_TRANSPOSED(records, WIDEN_Q4_K, kColumns, kDepth),
                                .packed = packed,
                                .packed_capacity = sizeof(packed),
                                .packed_size = &size};
  const widen_status status = quantized_pack(&pack, &error);
  const widen_gemm_args args = {.struct_size = sizeof(args),
                                .context = context,
                                .a = WIDEN_DENSE(values, WIDEN_F32, kRows, kDepth),
                                .out = WIDEN_DENSE(out, WIDEN_F32, kRows, kColumns),
                                .packed_b = packed,
                                .packed_b_size = size,
                                .quantize_a = 1};
  return status != WIDEN_OK ? status : quantized(&args, &error);
}

static widen_status run_total(const widen_context *context) {
  const widen_reduce_args args = {.struct_size = sizeof(args),
                                  .context = context,
                                  .in = WIDEN_DENSE(values, WIDEN_F32, 64, kCount / 64),
                                  .out = WIDEN_DENSE(out, WIDEN_F32, 64),
                                  .axes = (const int32_t[]){1},
                                  .axis_count = 1};
  return total(&args, &error);
}

static widen_status run_attend(const widen_context *context) {
  const widen_attention_args args = {.struct_size = sizeof(args),
                                     .context = context,
                                     .q = WIDEN_DENSE(values, WIDEN_F32, 4, kRows, 64),
                                     .k = WIDEN_DENSE(values + 20000, WIDEN_F32, 2, 300, 64),
                                     .v = WIDEN_DENSE(values + 60000, WIDEN_F32, 2, 300, 64),
                                     .out = WIDEN_DENSE(out, WIDEN_F32, 4, kRows, 64),
                                     .causal = 1};
  return attend(&args, &error);
}

typedef widen_status (*Call)(const widen_context *);

static uint32_t checksum(Call call, widen_target target, int32_t threads) {
  const widen_context context = {
      .struct_size = sizeof(context), .target = target, .threads = threads};
  memset(out, 0, sizeof(out));
  if (call(&context) != WIDEN_OK) {
    puts(error.message);
    exit(1);
  }
  const int threads_now = count_threads();
  if (threads_now > most_threads) most_threads = threads_now;
  uint32_t sum = 0;
  for (size_t at = 0; at < sizeof(out); ++at) sum = (sum ^ ((uint8_t *)out)[at]) * 16777619;
  return sum;
}

int main(void) {
  const Call calls[] = {run_dense, run_quantized, run_total, run_attend};
  const int own_threads = count_threads();
  fill();
  fesetround(FE_UPWARD);
  for (int at = 0; at < 4; ++at) {
    const unsigned alone = checksum(calls[at], kVectorTarget, 1);
    const unsigned shared = checksum(calls[at], kVectorTarget, 3);
    printf("%08x %08x %08x\n", alone, shared, checksum(calls[at], WIDEN_TARGET_REFERENCE, 3));
  }
  /* One after the other, so that no worker has had time to end. */
  checksum(run_dense, kVectorTarget, 3);
  checksum(run_attend, kVectorTarget, 3);
  printf("%d workers\n", most_threads - own_threads);
  return fegetround() != FE_UPWARD;
}
