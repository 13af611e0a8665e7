/* Factors a matrix with LAPACK's dgetrf, and prints the largest element of PA - LU. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);

enum { kSize = 301 };
static double a[kSize][kSize], lu[kSize][kSize]; /* [column][row] */

int main(void) {
  for (int j = 0; j < kSize; ++j) {
    for (int i = 0; i < kSize; ++i) lu[j][i] = a[j][i] = drand48() - 0.5;
  }
  const int size = kSize;
  int pivots[kSize], info = 0;
  dgetrf_(&size, &size, lu[0], &size, pivots, &info);
  double worst = 0;
  for (int j = 0; j < kSize; ++j) {
    for (int i = 0; i < kSize; ++i) {
      double rest = a[j][pivots[i] - 1];
      a[j][pivots[i] - 1] = a[j][i];
      for (int k = 0; k <= i && k <= j; ++k) rest -= (k == i ? 1 : lu[k][i]) * lu[j][k];
      if (isnan(rest) || fabs(rest) > worst) worst = fabs(rest);
    }
  }
  printf("%g\n", worst);
  return info;
}
