/* Link with --wrap for each function below. Each call then gets a thread whose stack has 48 KiB,
 * above a guard page. At exit this prints the most bytes of it that any call has changed. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "widen_types.h"

enum { kStackBytes = 48 << 10, kGuardBytes = 64 << 10, kPaint = 0x5A };
static char *stack;
static long deepest;

struct Call {
  widen_status (*function)(const void *, widen_error *);
  const void *args;
  widen_error *error;
  widen_status status;
};

static void *make_call(void *given) {
  struct Call *call = given;
  call->status = call->function(call->args, call->error);
  const char *untouched = stack;
  while (*untouched == kPaint) ++untouched;
  if ((char *)&call - untouched > deepest) deepest = (char *)&call - untouched;
  return NULL;
}

static widen_status on_small_stack(struct Call call) {
  if (stack == NULL) {
    stack = mmap(NULL, kGuardBytes + kStackBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack += kGuardBytes;
    mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE);
  }
  memset(stack, kPaint, kStackBytes);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstack(&attributes, stack, kStackBytes) != 0) return WIDEN_INTERNAL_ERROR;
  pthread_create(&thread, &attributes, make_call, &call);
  pthread_join(thread, NULL);
  return call.status;
}

#define WRAP(name)                                                       \
  widen_status __real_##name(const void *, widen_error *);               \
  widen_status __wrap_##name(const void *args, widen_error *error) {     \
    return on_small_stack((struct Call){__real_##name, args, error, 0}); \
  }
WRAP(widen_gemm)
WRAP(widen_gemm_pack)
WRAP(widen_reduce)
WRAP(widen_cast)

__attribute__((destructor)) static void report(void) {
  printf("%ld\n", deepest);
}
