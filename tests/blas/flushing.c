/* With x86's flush bits set, multiplies a subnormal alpha, and then beta, up to 2^-40. */
#include <stdint.h>
#include <stdio.h>

enum { kColumnMajor = 102, kNo = 111, kFlushing = 0x9FC0 };

void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                 float *, int);
void cblas_sbgemm(int, int, int, int, int, int, float, const uint16_t *, int, const uint16_t *, int,
                  float, float *, int);
void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
void cblas_sgemv(int, int, int, int, float, const float *, int, const float *, int, float, float *,
                 int);
void sgemm_(const char *, const char *, const int *, const int *, const int *, const float *,
            const float *, const int *, const float *, const int *, const float *, float *,
            const int *);
void sgemv_(const char *, const int *, const int *, const float *, const float *, const int *,
            const float *, const int *, const float *, float *, const int *);

static double product(int routine, int tiny_beta) {
  const float tiny = 0x1p-140F, large = 0x1p100F, one = 1;
  const float alpha = tiny_beta ? 0 : tiny, beta = tiny_beta ? tiny : 0;
  const uint16_t large_bf16 = 0x7180, one_bf16 = 0x3F80;
  const double wide_large = 0x1p1000, wide_one = 1;
  const int n = 1;
  float c = large;
  double wide_c = wide_large;
  switch (routine) {
    case 0:
      cblas_sgemm(kColumnMajor, kNo, kNo, 1, 1, 1, alpha, &large, 1, &one, 1, beta, &c, 1);
      break;
    case 1:
      cblas_sbgemm(kColumnMajor, kNo, kNo, 1, 1, 1, alpha, &large_bf16, 1, &one_bf16, 1, beta, &c,
                   1);
      break;
    case 2: cblas_sgemv(kColumnMajor, kNo, 1, 1, alpha, &large, 1, &one, 1, beta, &c, 1); break;
    case 3: sgemm_("N", "N", &n, &n, &n, &alpha, &large, &n, &one, &n, &beta, &c, &n); break;
    case 4: sgemv_("N", &n, &n, &alpha, &large, &n, &one, &n, &beta, &c, &n); break;
    default:
      cblas_dgemm(kColumnMajor, kNo, kNo, 1, 1, 1, tiny_beta ? 0 : 0x1p-1040, &wide_large, 1,
                  &wide_one, 1, tiny_beta ? 0x1p-1040 : 0, &wide_c, 1);
      return wide_c;
  }
  return c;
}

int main(void) {
#if defined(__x86_64__)
  for (int routine = 0; routine < 6; ++routine) {
    __builtin_ia32_ldmxcsr(kFlushing);
    const double by_alpha = product(routine, 0), by_beta = product(routine, 1);
    printf("%a %a %s\n", by_alpha, by_beta,
           __builtin_ia32_stmxcsr() == kFlushing ? "kept" : "changed");
  }
#endif
  return 0;
}
