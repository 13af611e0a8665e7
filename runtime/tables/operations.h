// A row gives an operation's Kind and its name. From the name follow widen_NAME_args and
// widen_NAME() in the C interface, and what the operation's own files define: NAME_rules, NAME(),
// describe_NAME(), NAME_operation() and kNameFrontEnd.
#pragma once

#define WIDEN_OPERATIONS(ROW) \
  ROW(kGemm, gemm)            \
  ROW(kCast, cast)            \
  ROW(kReduce, reduce)        \
  ROW(kSoftmax, softmax)      \
  ROW(kNorm, norm)            \
  ROW(kAttention, attention)
