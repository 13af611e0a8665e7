#include "generators/ops/kinds.h"

namespace widen {

const KindInfo &kind_info(Kind kind) {
  // In the order of Kind.
  static const KindInfo rows[kKindCount] = {describe_gemm(), describe_cast(), describe_reduce(),
                                            describe_rows(), describe_rows(), describe_attention()};
  return rows[kind];
}

}  // namespace widen
