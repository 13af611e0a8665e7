/* Passes Vulkan memory from a GEMM in one generated library to a sum in another, 10,000 calls in
 * all. Prints the sums, and how many KB the process grew after the first 1,000 calls. */
#include <stdio.h>
#include <stdlib.h>

#include "widen_types.h"

widen_status product(const widen_gemm_args *args, widen_error *error);
widen_status product_pack(const widen_pack_args *args, widen_error *error);
widen_status total(const widen_reduce_args *args, widen_error *error);

static widen_error error;

static void must(widen_status status) {
  if (status == WIDEN_OK) return;
  puts(error.message);
  exit(1);
}

static long resident_kilobytes(void) {
  long size = 0, resident = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%ld %ld", &size, &resident) != 2) exit(1);
  fclose(file);
  return resident * 4;
}

static widen_tensor on_device(void *data, int32_t rank, const int64_t *shape) {
  return (widen_tensor){data, WIDEN_F32, rank, shape, NULL, WIDEN_DEVICE_VULKAN};
}

int main(int count, char **words) {
  const int calls = count > 1 ? atoi(words[1]) : 10000;
  const int64_t square[] = {2, 2};
  float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, sums[2];
  int64_t packed[128];
  size_t size = 0;
  const widen_pack_args pack = {.struct_size = sizeof(pack),
                                .b = {b, WIDEN_F32, 2, square, NULL, WIDEN_DEVICE_CPU},
                                .packed = packed,
                                .packed_capacity = sizeof(packed),
                                .packed_size = &size};
  must(product_pack(&pack, &error));

  float *memory = NULL;
  must(widen_vulkan_allocate(NULL, 4096, (void **)&memory, &error));
  must(widen_vulkan_upload(NULL, memory + 1, a, sizeof(a), &error));
  must(widen_vulkan_upload(NULL, memory + 100, packed, size, &error));
  const widen_gemm_args gemm = {.struct_size = sizeof(gemm),
                                .a = on_device(memory + 1, 2, square),
                                .out = on_device(memory + 7, 2, square),
                                .packed_b = packed,
                                .packed_b_size = size,
                                .packed_b_on_device = memory + 100};
  const int32_t axis = 1;
  const widen_reduce_args sum = {.struct_size = sizeof(sum),
                                 .in = gemm.out,
                                 .out = {sums, WIDEN_F32, 1, square, NULL, WIDEN_DEVICE_CPU},
                                 .op = WIDEN_REDUCE_SUM,
                                 .axes = &axis,
                                 .axis_count = 1};
  long settled = 0;
  for (int call = 0; call < calls; call += 2) {
    if (call == calls / 10) settled = resident_kilobytes();
    must(product(&gemm, &error));
    must(total(&sum, &error));
  }
  must(widen_vulkan_download(NULL, a, memory + 7, sizeof(a), &error));
  printf("%g %g %g %g, %g %g, %ld\n", a[0], a[1], a[2], a[3], sums[0], sums[1],
         resident_kilobytes() - settled);
  widen_vulkan_release(memory);
  return 0;
}
