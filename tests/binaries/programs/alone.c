/* The least that a user writes: one generated kernel. */
#include <stdio.h>

#include "first.h"

int main(void) {
  uint16_t a[2] = {0x60B0, 0x60B0}; /* 600 */
  uint16_t b[2] = {0x5FD0, 0xDFCC}; /* 500 and -499 */
  float out = 0;
  widen_gemm_args args = {0};
  args.struct_size = sizeof(args);
  args.a = (widen_tensor){.data = a, .type = WIDEN_F16, .rank = 2, .shape = (int64_t[]){1, 2}};
  args.b = (widen_tensor){.data = b, .type = WIDEN_F16, .rank = 2, .shape = (int64_t[]){2, 1}};
  args.out = (widen_tensor){.data = &out, .type = WIDEN_F32, .rank = 2, .shape = (int64_t[]){1, 1}};
  widen_error error;
  if (first(&args, &error) != WIDEN_OK) return puts(error.message);
  printf("%g\n", out);
  return 0;
}
