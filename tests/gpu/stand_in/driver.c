/* Stands in for libcuda.so.1 and cuBLAS. It runs no kernel, and prints each call that matters.
 *
 * With STAND_IN_EMULATES set, it prints nothing and runs kernels in the emulator.
 * STAND_IN_FAIL=NAME:CODE makes a function fail. STAND_IN_MAJOR sets the compute capability,
 * and STAND_IN_OLD names a device whose is too low. The stream 0x52 is device 1's, and so is all
 * memory if STAND_IN_OWNER is 1; with STAND_IN_PEERS, the other device can reach it. With
 * STAND_IN_CAPTURES every stream is being captured, and with STAND_IN_RESETS a primary context has
 * been reset whenever that is asked. With STAND_IN_NO_POOLS there are no memory pools. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

static char primary[2];
static __thread void *current, *pushed_over;

static int emulates(void) {
  return getenv("STAND_IN_EMULATES") != NULL;
}

static int has_pools(void) {
  return getenv("STAND_IN_NO_POOLS") == NULL;
}

#define SAY(...) (emulates() ? 0 : printf(__VA_ARGS__))

static int failure(const char *name) {
  const char *wanted = getenv("STAND_IN_FAIL");
  const size_t length = strlen(name);
  if (wanted == NULL || strncmp(wanted, name, length) != 0 || wanted[length] != ':') return 0;
  return atoi(wanted + length + 1);
}

/* What needs a context gives CUDA_ERROR_INVALID_CONTEXT without one. */
#define ENTER(needs_context)                          \
  if ((needs_context) && current == NULL) return 201; \
  if (failure(__func__) != 0) return failure(__func__)

int cuInit(unsigned flags) {
  ENTER(0);
  return (int)flags;
}

int cuGetErrorName(int code, const char **name) {
  static char text[32];
  snprintf(text, sizeof(text), "STAND_IN_ERROR_%d", code);
  *name = text;
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal < 2 ? 0 : 101;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  const char *major = getenv("STAND_IN_MAJOR");
  const char *old = getenv("STAND_IN_OLD");
  if (old != NULL && atoi(old) == device) major = "7";
  /* 36 and 37 are the memory's clock and its bus, which make 1 GB/s. */
  *value = attribute == 36 ? 62500 : attribute == 37 ? 64 : major != NULL ? atoi(major) : 9;
  if (attribute == 115) *value = has_pools();
  const int is_known = attribute == 36 || attribute == 37 || attribute == 75 || attribute == 115;
  return is_known && device < 2 ? 0 : 1;
}

int cuDeviceGetName(char *name, int size, int device) {
  return snprintf(name, size, "stand-in %d", device) < 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  SAY("retain %d\n", device);
  *context = &primary[device];
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
  *flags = 0;
  *is_active = getenv("STAND_IN_RESETS") == NULL;
  return device < 2 ? 0 : 101;
}

int cuStreamIsCapturing(void *stream, int *status) {
  ENTER(1);
  *status = stream != NULL && getenv("STAND_IN_CAPTURES") != NULL;
  return 0;
}

int cuCtxGetCurrent(void **context) {
  *context = current;
  return 0;
}

int cuCtxGetDevice(int *device) {
  ENTER(1);
  *device = current == &primary[1];
  return 0;
}

int cuStreamGetCtx(void *stream, void **context) {
  ENTER(0);
  const int is_callers = stream != (void *)0x52 && current != NULL && current != &primary[1];
  *context = is_callers ? current : &primary[stream == (void *)0x52];
  return 0;
}

int cuPointerGetAttribute(void *value, int attribute, void *memory) {
  ENTER(1);
  const int owner = getenv("STAND_IN_OWNER") != NULL ? atoi(getenv("STAND_IN_OWNER")) : 0;
  const int is_reached = owner == (current == &primary[1]) || getenv("STAND_IN_PEERS") != NULL;
  if (attribute == 9) *(int *)value = owner;
  if (attribute == 3 && is_reached) *(void **)value = memory;
  return attribute == 9 || (attribute == 3 && is_reached) ? 0 : 1;
}

int cuCtxPushCurrent_v2(void *context) {
  SAY("push%s\n", context == &primary[1] ? " device 1" : "");
  pushed_over = current;
  current = context;
  return 0;
}

int cuCtxPopCurrent_v2(void **context) {
  SAY("pop\n");
  *context = current;
  current = pushed_over;
  pushed_over = NULL;
  return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
  ENTER(1);
  if (bytes == 0) return 1;
  SAY("allocate %zu\n", bytes);
  *memory = emulator_allocate(bytes);
  return 0;
}

int cuMemFree_v2(void *memory) {
  ENTER(1);
  SAY("free\n");
  emulator_release(memory);
  return 0;
}

int cuMemAllocAsync(void **memory, size_t bytes, void *stream) {
  ENTER(1);
  if (!has_pools()) return 801;
  SAY("allocate %zu on %p\n", bytes, stream);
  *memory = emulator_allocate(bytes);
  return 0;
}

int cuMemFreeAsync(void *memory, void *stream) {
  ENTER(1);
  if (!has_pools()) return 801;
  SAY("free on %p\n", stream);
  emulator_release(memory);
  return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
  ENTER(1);
  SAY("upload %zu on %p\n", bytes, stream);
  memcpy(to, from, bytes);
  return 0;
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
  ENTER(1);
  SAY("download %zu on %p\n", bytes, stream);
  memcpy(to, from, bytes);
  return 0;
}

int cuStreamSynchronize(void *stream) {
  ENTER(1);
  SAY("wait on %p\n", stream);
  return 0;
}

/* A library, and its kernel, is its PTX. */
int cuLibraryLoadData(const void **library, const char *code, void *jit_options, void *jit_values,
                      unsigned jit_count, void *options, void *values, unsigned count) {
  ENTER(0);
  SAY("load\n");
  *library = code;
  const int has_options = jit_options || jit_values || jit_count || options || values || count;
  return has_options || strstr(code, ".target sm_80") == NULL ? 218 : 0;
}

int cuLibraryUnload(const void *library) {
  SAY("unload\n");
  return library == NULL;
}

int cuLibraryGetKernel(const void **kernel, const char *library, const char *name) {
  ENTER(0);
  char entry[256];
  snprintf(entry, sizeof(entry), ".entry %s(", name);
  *kernel = strstr(library, entry);
  return *kernel != NULL ? 0 : 500;
}

/* One kernel's request serves them all. */
static int shared_limit = 48 << 10;

int cuKernelSetAttribute(int attribute, int value, void *kernel, int device) {
  if (value > shared_limit) shared_limit = value;
  return attribute == 8 && value <= 99 << 10 && kernel != NULL && device < 2 ? 0 : 1;
}

/* Prints each parameter that the PTX declares as a pointer. */
int cuLaunchKernel(const char *kernel, unsigned x, unsigned y, unsigned z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void *stream,
                   void **parameters, void **extra) {
  ENTER(1);
  if (x == 0 || y == 0 || z == 0 || y > 65535 || z > 65535 || (int)shared > shared_limit ||
      extra != NULL)
    return 1;
  if (emulates()) {
    const unsigned blocks[] = {x, y, z}, threads[] = {threads_x, threads_y, threads_z};
    return emulator_launch(kernel, blocks, threads, shared, parameters) != 0 ? 719 : 0;
  }
  printf("launch %ux%ux%u of %u on %p with", x, y, z, threads_x * threads_y * threads_z, stream);
  const char *end = strchr(kernel, ')');
  for (const char *at = strstr(kernel, ".param"); at != NULL && at < end;
       at = strstr(at + 1, ".param"), ++parameters) {
    if (strncmp(at, ".param .u64 .ptr", 16) == 0) printf(" %p", *(void **)*parameters);
  }
  puts("");
  return 0;
}

int cublasCreate_v2(void **handle) {
  ENTER(1);
  *handle = current;
  return 0;
}

/* Takes only dense matrices, with alpha 1 and beta 0: of f32, or of bytes that both run along k. */
int cublasGemmEx(void *handle, int trans_a, int trans_b, int m, int n, int k, const float *alpha,
                 const void *a, int a_type, int a_stride, const void *b, int b_type, int b_stride,
                 const float *beta, void *c, int c_type, int c_stride, int sums, int algorithm) {
  const int32_t one = 1;
  if (a_type == 3 && b_type == 3 && c_type == 10 && sums == 72) {
    const int along_k = trans_a == 1 && trans_b == 0 && a_stride == k && b_stride == k;
    return along_k && c_stride == m && memcmp((const void *)alpha, &one, sizeof(one)) == 0 ? 0 : 15;
  }
  const int plain =
      (trans_a | trans_b | a_type | b_type | c_type) == 0 && *alpha == 1 && *beta == 0;
  const int dense = a_stride == m && b_stride == k && c_stride == m && n > 0;
  return handle && a && b && c && plain && dense && sums == 68 && algorithm == -1 ? 0 : 15;
}
