#include "generators/ops/kinds.h"

namespace widen {

const KindInfo &kind_info(Kind kind) {
#define WIDEN_ROW(kind, name) describe_##name(),
  static const KindInfo rows[] = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
  return rows[kind];
}

}  // namespace widen
