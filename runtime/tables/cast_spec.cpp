#include "runtime/tables/block_formats.h"
#include "runtime/tables/spec.h"

namespace widen {

static widen_status complete_cast(Spec &spec, widen_error *error) {
  if (spec.in == 0 || spec.out == 0)
    return WIDEN_INVALID(error, "a cast needs both in and out, from %s", type_names().c_str());
  if (!is_block(spec.out)) return WIDEN_OK;
  const auto is_written = [](const TypeInfo &type) {
    return type.is_block() && block_format(type.type).is_written;
  };
  if (!is_written(info(spec.out))) {
    return WIDEN_INVALID(error, "no cast writes %s; of the block formats, these can be written: %s",
                         info(spec.out).name, type_names(is_written).c_str());
  }
  if (!is_block(spec.in)) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s and %s are both block formats; cast to f32 between them",
                       info(spec.in).name, info(spec.out).name);
}

const Rules cast_rules = {.complete = complete_cast};

}  // namespace widen
