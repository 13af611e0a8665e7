/* Fails each of the runtime's own allocations and thread starts in turn. Link with --wrap. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "first.h"

static int successes_left, live;

static int fails(void) {
  return successes_left-- == 0;
}

int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
void __real_free(void *memory);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
  if (fails()) return ENOMEM;
  ++live;
  return __real_posix_memalign(memory, alignment, bytes);
}

void *__wrap_malloc(size_t bytes) {
  void *memory = NULL;
  __wrap_posix_memalign(&memory, 16, bytes);
  return memory;
}

void __wrap_free(void *memory) {
  live -= memory != NULL;
  __real_free(memory);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
  return fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

/* After the runtime's own destructors, which free its idle scratch. */
__attribute__((destructor(101))) static void report_leaks(void) {
  printf("%d leaked\n", live);
}

enum { kSize = 256 };
static uint16_t ones[kSize * kSize];
static float out[kSize * kSize];

int main(int argc, char **argv) {
  successes_left = argc > 1 ? atoi(argv[1]) : -1;
  for (int i = 0; i < kSize * kSize; ++i) ones[i] = 0x3C00;
  const int64_t shape[] = {kSize, kSize};
  widen_context *context = NULL;
  widen_error error;
  widen_status status = widen_context_create(3, &context, &error);
  const widen_gemm_args args = {
      .struct_size = sizeof(args),
      .context = context,
      .a = {.data = ones, .type = WIDEN_F16, .rank = 2, .shape = shape},
      .b = {.data = ones, .type = WIDEN_F16, .rank = 2, .shape = shape},
      .out = {.data = out, .type = WIDEN_F32, .rank = 2, .shape = shape},
  };
  if (status == WIDEN_OK) status = first(&args, &error);
  widen_context_destroy(context);
  int wrong = status != WIDEN_OK && status != WIDEN_OUT_OF_MEMORY;
  for (int i = 0; i < kSize * kSize; ++i) wrong |= out[i] != (status == WIDEN_OK ? kSize : 0);
  printf("%s: %s, ", successes_left < 0 ? "starved" : "fed",
         status == WIDEN_OK ? "ok" : error.message);
  return wrong;
}
