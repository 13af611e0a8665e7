// The operations, in the order of `widen run --help`. A row names a Kind, for which
// a folder of apps/harness defines NAME_operation(), and one of apps/widen NAME_front_end().
#pragma once

#define WIDEN_OPERATIONS(ROW) \
  ROW(kGemm, gemm)            \
  ROW(kReduce, reduce)        \
  ROW(kCast, cast)            \
  ROW(kSoftmax, softmax)      \
  ROW(kNorm, norm)            \
  ROW(kAttention, attention)
