/* One record of q4_k, whose every weight is 63. */
#include <stdio.h>
#include <string.h>

#include "layer.h"

int main(void) {
  float a[256], out = 0;
  uint8_t b[144] = {0x00, 0x3C}; /* d is 1, and dmin 0 */
  memset(b + 4, 0xFF, 12);
  memset(b + 16, 0x11, 128);
  for (int k = 0; k < 256; ++k) a[k] = 127;
  widen_gemm_args args = {0};
  args.struct_size = sizeof(args);
  args.quantize_a = 1;
  args.a = WIDEN_DENSE(a, WIDEN_F32, 1, 256);
  args.b = WIDEN_TRANSPOSED(b, WIDEN_Q4_K, 1, 256);
  args.out = WIDEN_DENSE(&out, WIDEN_F32, 1, 1);
  widen_error error;
  if (layer(&args, &error) != WIDEN_OK) return puts(error.message);
  printf("%.0f\n", out);
  return 0;
}
