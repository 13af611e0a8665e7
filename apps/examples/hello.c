/* The least that calls libwiden.a: a 2 x 3 matrix of bytes times a 3 x 2 one, into i32. */
#include <stdio.h>

#include "widen.h"

int main(void) {
  uint8_t a[2][3] = {{255, 255, 255}, {1, 2, 3}};
  int8_t b[3][2] = {{127, 1}, {127, 0}, {127, -1}};
  int32_t out[2][2];
  const widen_gemm_args args = {
      .struct_size = sizeof(args),
      .a = {.data = a, .type = WIDEN_U8, .rank = 2, .shape = (int64_t[]){2, 3}},
      .b = {.data = b, .type = WIDEN_I8, .rank = 2, .shape = (int64_t[]){3, 2}},
      .out = {.data = out, .type = WIDEN_I32, .rank = 2, .shape = (int64_t[]){2, 2}},
  };
  widen_error error;
  if (widen_gemm(&args, &error) != WIDEN_OK) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }
  printf("%d %d\n%d %d\n", out[0][0], out[0][1], out[1][0], out[1][1]);
  return 0;
}
