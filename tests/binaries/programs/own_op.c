/* A kernel that was made for one op takes a call that leaves it out. */
#include <stdio.h>

#include "ops.h"

int main(void) {
  const float x[] = {3, -4, 0, 0};
  const double eps = 0;
  float least = 0, normed[4];
  const widen_reduce_args reduce = {.struct_size = sizeof reduce,
                                    .in = WIDEN_DENSE(x, WIDEN_F32, 4),
                                    .out = WIDEN_DENSE(&least, WIDEN_F32, 1)};
  const widen_norm_args norm = {.struct_size = sizeof norm,
                                .in = reduce.in,
                                .out = WIDEN_DENSE(normed, WIDEN_F32, 4),
                                .eps = &eps};
  widen_error error;
  if (least_of(&reduce, &error) != WIDEN_OK || rms_of(&norm, &error) != WIDEN_OK)
    return puts(error.message);
  printf("%g %g\n", least, normed[0]);
  return 0;
}
