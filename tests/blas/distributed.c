/* ScaLAPACK's pdgemm on a row of ranks. The elements are small integers, so the result is exact. */
#include <stdio.h>

void Cblacs_pinfo(int *rank, int *ranks);
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_exit(int keep_mpi);
void pdgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
             const double *alpha, const double *a, const int *ia, const int *ja, const int *desc_a,
             const double *b, const int *ib, const int *jb, const int *desc_b, const double *beta,
             double *c, const int *ic, const int *jc, const int *desc_c);

enum { kSize = 256, kBlock = 32 };
static double a[kSize][kSize], b[kSize][kSize], c[kSize][kSize]; /* [local column][row] */
static int rank, ranks;

static int global_column(int local) {
  return (local / kBlock * ranks + rank) * kBlock + local % kBlock;
}

static double element(int seed, int row, int column) {
  return (row * seed + column * column + row * column) % 17 - 8;
}

int main(void) {
  int context = 0;
  Cblacs_pinfo(&rank, &ranks);
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", 1, ranks);
  const int size = kSize, first = 1, columns = kSize / ranks;
  const int layout[] = {1, context, kSize, kSize, kBlock, kBlock, 0, 0, kSize};
  for (int j = 0; j < columns; ++j) {
    for (int i = 0; i < kSize; ++i) {
      a[j][i] = element(3, i, global_column(j));
      b[j][i] = element(5, i, global_column(j));
    }
  }
  const double alpha = 1, beta = 0;
  pdgemm_("N", "N", &size, &size, &size, &alpha, a[0], &first, &first, layout, b[0], &first, &first,
          layout, &beta, c[0], &first, &first, layout);
  int wrong = 0;
  for (int j = 0; j < columns; ++j) {
    for (int i = 0; i < kSize; ++i) {
      double sum = 0;
      for (int k = 0; k < kSize; ++k) sum += element(3, i, k) * b[j][k];
      wrong += c[j][i] != sum;
    }
  }
  printf("rank %d of %d: %d wrong of %d\n", rank, ranks, wrong, columns * kSize);
  Cblacs_exit(0);
  return 0;
}
