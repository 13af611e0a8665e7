// The operations, in the order of `widen run --help`. A row names a Kind and its folders:
// apps/harness/NAME defines NAME_operation(), and apps/widen/NAME defines NAME_front_end().
#pragma once

#define WIDEN_OPERATIONS(ROW) \
  ROW(kGemm, gemm)            \
  ROW(kReduce, reduce)        \
  ROW(kCast, cast)
