/* A plain C program on a generated f16 GEMM: its speed, and its error beside that of rounding each
 * product to f16. demo.sh generates the library and builds this. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "matmul.h"

enum { kTimedSize = 1024, kCheckedSize = 256, kCheckedRows = 16 };

static uint16_t a[kTimedSize * kTimedSize], b[kTimedSize * kTimedSize];
static float out[kTimedSize * kTimedSize];

/* out = a * b, for square row-major matrices. 0 threads means every usable core. */
static void multiply(int64_t size, int32_t threads) {
  const int64_t shape[] = {size, size};
  const widen_context context = {.struct_size = sizeof(context), .threads = threads};
  const widen_gemm_args args = {
      .struct_size = sizeof(args),
      .context = &context,
      .a = {.data = a, .type = WIDEN_F16, .rank = 2, .shape = shape},
      .b = {.data = b, .type = WIDEN_F16, .rank = 2, .shape = shape},
      .out = {.data = out, .type = WIDEN_F32, .rank = 2, .shape = shape},
  };
  widen_error error;
  if (matmul(&args, &error) != WIDEN_OK) {
    fprintf(stderr, "matmul: %s\n", error.message);
    exit(1);
  }
}

/* C99 has no f16, so these two work on its bits. Neither meets a NaN here. */
static uint16_t to_f16(double value) {
  const int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
  const long code = (exponent + 14L) * 1024 + lrint(ldexp(fabs(value), 10 - exponent));
  return (uint16_t)((value < 0 ? 0x8000 : 0) | (code < 0x7C00 ? code : 0x7C00));
}

static double from_f16(uint16_t bits) {
  const int biased = bits >> 10 & 31;
  const double finite =
      biased == 0 ? ldexp(bits & 1023, -24) : ldexp(1024 | (bits & 1023), biased - 25);
  return (bits >> 15 ? -1 : 1) * (biased == 31 ? INFINITY : finite);
}

static double uniform(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return ldexp((double)(state >> 11) + 1, -53);
}

static void fill_normal(int size, double mean) {
  for (int i = 0; i < size * size; ++i) {
    const double radius = sqrt(-2 * log(uniform()));
    const double angle = 2 * acos(-1) * uniform();
    a[i] = to_f16(mean + radius * cos(angle));
    b[i] = to_f16(mean + radius * sin(angle));
  }
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The best of the calls that fit in half a second. */
static double gigaflops(int32_t threads) {
  const double end = seconds() + 0.5;
  double best = INFINITY;
  do {
    const double start = seconds();
    multiply(kTimedSize, threads);
    best = fmin(best, seconds() - start);
  } while (seconds() < end);
  return 2e-9 * pow(kTimedSize, 3) / best;
}

/* Unlike fmax, this keeps a NaN. */
static double worse(double first, double second) {
  return isnan(first) || first > second ? first : second;
}

static void print_errors(const char *label, double mean) {
  fill_normal(kCheckedSize, mean);
  multiply(kCheckedSize, 0);
  double largest = 0, widen_worst = 0, narrow_worst = 0;
  for (int m = 0; m < kCheckedRows; ++m) {
    for (int n = 0; n < kCheckedSize; ++n) {
      double wide = 0;
      float narrow = 0;
      for (int k = 0; k < kCheckedSize; ++k) {
        const double product =
            from_f16(a[m * kCheckedSize + k]) * from_f16(b[k * kCheckedSize + n]);
        wide += product;
        narrow += (float)from_f16(to_f16(product));
      }
      largest = worse(largest, fabs(wide));
      widen_worst = worse(widen_worst, fabs(out[m * kCheckedSize + n] - wide));
      narrow_worst = worse(narrow_worst, fabs(narrow - wide));
    }
  }
  printf("  %-18s %12.1e %22.1e\n", label, widen_worst / largest, narrow_worst / largest);
}

int main(void) {
  fill_normal(kTimedSize, 0);
  const double one_thread = gigaflops(1);
  printf("Speed: %.0f GFLOP/s on one thread, %.0f on all (%d x %d x %d, f16 into f32)\n",
         one_thread, gigaflops(0), kTimedSize, kTimedSize, kTimedSize);
  printf("Error: the worst against f64, as a share of the largest result (K = %d)\n", kCheckedSize);
  printf("  %-18s %12s %22s\n", "values", "Widen", "multiplying in f16");
  print_errors("standard normal", 0);
  print_errors("near 600", 600);
  return 0;
}
