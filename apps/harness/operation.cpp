#include "apps/harness/operation.h"

#include <stdexcept>

namespace widen::harness {

const Operation &operation(Kind kind) {
#define WIDEN_FIND(its_kind, name) \
  if (kind == (its_kind)) return name##_operation();
  WIDEN_OPERATIONS(WIDEN_FIND)
#undef WIDEN_FIND
  throw std::logic_error(std::string("operations.h has no row for ") + kKindNames[kind]);
}

}  // namespace widen::harness
