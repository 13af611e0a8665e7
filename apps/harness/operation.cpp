#include "apps/harness/operation.h"

namespace widen::harness {

const Operation &operation(Kind kind) {
#define WIDEN_ROW(kind, name) name##_operation,
  constexpr const Operation &(*kRows[])() = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
  return kRows[kind]();
}

}  // namespace widen::harness
