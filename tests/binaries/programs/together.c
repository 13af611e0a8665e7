/* Two generated libraries and libwiden.a on one context, beside the program's own pipeline. */
#include <dirent.h>
#include <stdio.h>

#include "first.h"
#include "own_pipeline.h"
#include "second.h"
#include "widen.h"

enum { kSide = 256, kCount = kSide * kSide };

static float values[kCount], from_first[kCount], from_catalogue[kCount];
static uint16_t halves[kCount];

static widen_tensor square(void *data, widen_type type) {
  static const int64_t shape[] = {kSide, kSide};
  return (widen_tensor){.data = data, .type = type, .rank = 2, .shape = shape};
}

static int thread_count(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry = readdir(tasks); entry != NULL; entry = readdir(tasks)) {
    count += entry->d_name[0] != '.';
  }
  closedir(tasks);
  return count;
}

int main(void) {
  widen_error error;
  widen_context *context = NULL;
  if (widen_context_create(3, &context, &error) != WIDEN_OK) return puts(error.message);
  for (int at = 0; at < kCount; ++at) values[at] = 3;
  widen_cast_args cast = {.struct_size = sizeof(cast),
                          .context = context,
                          .in = square(values, WIDEN_F32),
                          .out = square(halves, WIDEN_F16)};
  if (second(&cast, &error) != WIDEN_OK) return puts(error.message);

  widen_gemm_args gemm = {.struct_size = sizeof(gemm), .context = context};
  gemm.a = gemm.b = square(halves, WIDEN_F16);
  gemm.out = square(from_first, WIDEN_F32);
  if (first(&gemm, &error) != WIDEN_OK) return puts(error.message);
  gemm.a = gemm.b = square(values, WIDEN_F32);
  gemm.out = square(from_catalogue, WIDEN_F32);
  if (widen_gemm(&gemm, &error) != WIDEN_OK) return puts(error.message);

  printf("%g and %g on %d threads\n", from_first[kCount - 1], from_catalogue[0], thread_count());
  widen_context_destroy(context);

  int32_t squares[8];
  halide_dimension_t axis = {.extent = 8, .stride = 1};
  halide_buffer_t buffer = {.host = (uint8_t *)squares, .dimensions = 1, .dim = &axis};
  buffer.type = (struct halide_type_t){halide_type_int, 32, 1};
  if (own_pipeline(&buffer) != 0) return 1;
  printf("7 squared is %d\n", squares[7]);
  return 0;
}
