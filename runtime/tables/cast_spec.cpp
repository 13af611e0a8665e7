#include "runtime/tables/cast_spec.h"

#include <utility>

#include "runtime/tables/spec.h"

namespace widen {

static widen_status complete_activation(Spec &spec, widen_error *error) {
  for (const auto &[name, type] : {std::pair{"in", spec.in}, {"gate", spec.gate}}) {
    if (type == 0 || is_held_by_f32(info(type))) continue;
    return WIDEN_INVALID(error,
                         "an activation and a gate work in f32, so %s cannot be %s; it can be %s",
                         name, info(type).name, type_names(is_held_by_f32).c_str());
  }
  if (spec.out == 0) spec.out = is_float(spec.in) ? spec.in : WIDEN_F32;
  if (!is_block(spec.out)) return WIDEN_OK;
  return WIDEN_INVALID(error, "a cast to %s takes no activation or gate; cast to f32 first",
                       info(spec.out).name);
}

static widen_status complete_cast(Spec &spec, widen_error *error) {
  if (spec.in != 0 && (spec.activation != 0 || spec.gate != 0))
    return complete_activation(spec, error);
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
