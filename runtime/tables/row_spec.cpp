#include "runtime/tables/row_spec.h"

namespace widen {

static widen_status complete_rows(Spec &spec, widen_error *error) {
  const char *kind = kKindNames[spec.kind];
  const bool attends = spec.kind == kAttention;
  if ((attends ? spec.query : spec.in) == 0) {
    return WIDEN_INVALID(error, "%s needs the type %s, from %s", kind, attends ? "q" : "in",
                         type_names(is_row_type).c_str());
  }
  if (spec.kind == kNorm && spec.norm == 0)
    return WIDEN_INVALID(error, "a norm needs its op, which is rms or layer");
  if (spec.key == 0) spec.key = spec.query;
  if (spec.value == 0) spec.value = spec.key;
  if (spec.out == 0) spec.out = WIDEN_F32;
  spec.acc = WIDEN_F32;
  for (const SpecKey &key : spec_keys()) {
    const widen_type type = spec.*key.field;
    if (key.value != SpecKey::kType || type == 0 || is_row_type(info(type))) continue;
    const bool is_mask = key.field == &Spec::mask;
    if (is_mask && type == kBooleanMask) continue;
    return WIDEN_INVALID(error, "%s is %s, but %s takes only %s%s", key.name, info(type).name, kind,
                         type_names(is_row_type).c_str(), is_mask ? ", or u8 for booleans" : "");
  }
  return WIDEN_OK;
}

constexpr Rules kRowRules = {
    .complete = complete_rows,
    .default_accumulator = [](const Spec &) -> widen_type { return WIDEN_F32; }};
const Rules softmax_rules = kRowRules, norm_rules = kRowRules, attention_rules = kRowRules;

}  // namespace widen
