/* Calls a generated f32 GEMM twice, and prints each status. The words on the command line say how.
 * Device pointers are made up, since the stand-in driver follows none. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "widen_types.h"

widen_status product(const widen_gemm_args *args, widen_error *error);

static int has(char **words, const char *word) {
  while (*words != NULL && strcmp(*words, word) != 0) ++words;
  return *words != NULL;
}

static void call(const widen_gemm_args *args) {
  widen_error error;
  const widen_status status = product(args, &error);
  printf("status %d %s\n", status, error.message);
  fflush(stdout);
}

int main(int count, char **words) {
  static float a[130 * 3], b[3 * 2], out[130 * 2] = {7};
  const int64_t batches = has(words, "many-batches") ? 70000 : 1;
  const int64_t a_shape[] = {130, 3}, b_shape[] = {3, 2}, out_shape[] = {batches, 130, 2};
  widen_context context = {.struct_size = sizeof(context)};
  widen_gemm_args args = {.struct_size = sizeof(args),
                          .context = count > 1 ? &context : NULL,
                          .a = {a, WIDEN_F32, 2, a_shape, NULL, WIDEN_DEVICE_CPU},
                          .b = {b, WIDEN_F32, 2, b_shape, NULL, WIDEN_DEVICE_CPU},
                          .out = {out, WIDEN_F32, 3, out_shape, NULL, WIDEN_DEVICE_CPU}};
  if (has(words, "device")) {
    args.a.data = (void *)0x1000;
    args.b.data = (void *)0x2000;
    args.out.data = (void *)0x3000;
    args.a.device = args.b.device = args.out.device = WIDEN_DEVICE_CUDA;
  }
  if (has(words, "stream")) context.stream = (void *)0x51;
  if (has(words, "stream-of-1")) context.stream = (void *)0x52;
  if (has(words, "gpu-1")) context.gpu = 1;
  if (has(words, "gpu-9")) context.gpu = 9;
  if (has(words, "reference")) context.target = WIDEN_TARGET_REFERENCE;
  if (has(words, "own-context")) {
    int (*push)(void *) = NULL;
    *(void **)&push = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxPushCurrent_v2");
    push(&context);
  }
  call(&args);
  if (has(words, "fork") && fork() != 0) return wait(NULL) < 0;
  call(&args);
  printf("out %g\n", out[0]);
  return 0;
}
