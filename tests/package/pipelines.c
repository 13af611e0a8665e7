/* Calls two pipelines from widen-generator, on raw arrays from standard input. */
#include <stdio.h>

#include "dense.h"
#include "total.h"

/* The headers of add_halide_library leave the runtime's declarations out. */
#ifndef HALIDE_HALIDERUNTIME_H
#include <HalideRuntime.h>
#endif

enum { kM = 53, kN = 71, kK = 601 };
static uint16_t a[kM][kK], b[kK][kN];
static float bias[kN], out[kM][kN], sums[kM];

/* f16 goes as its bits. A vector has no rows. */
static struct halide_buffer_t *floats(void *data, uint8_t bits, int columns, int rows) {
  static struct halide_buffer_t buffers[6];
  static struct halide_dimension_t axes[6][2];
  static int count;
  axes[count][0] = (struct halide_dimension_t){.extent = columns, .stride = 1};
  axes[count][1] = (struct halide_dimension_t){.extent = rows, .stride = columns};
  buffers[count] =
      (struct halide_buffer_t){.host = data,
                               .type = {bits == 16 ? halide_type_uint : halide_type_float, bits, 1},
                               .dimensions = rows == 0 ? 1 : 2,
                               .dim = axes[count]};
  return &buffers[count++];
}

int main(void) {
  return !fread(a, sizeof(a), 1, stdin) || !fread(b, sizeof(b), 1, stdin) ||
         !fread(bias, sizeof(bias), 1, stdin) ||
         dense(floats(a, 16, kK, kM), floats(b, 16, kN, kK), floats(bias, 32, kN, 0),
               floats(out, 32, kN, kM)) ||
         total(floats(out, 32, kN, kM), floats(sums, 32, kM, 0)) ||
         !fwrite(out, sizeof(out), 1, stdout) || !fwrite(sums, sizeof(sums), 1, stdout);
}
