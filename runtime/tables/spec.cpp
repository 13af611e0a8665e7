#include "runtime/tables/spec.h"

#include <cstring>
#include <initializer_list>
#include <iterator>

#include "runtime/tables/reduce_spec.h"

namespace widen {
namespace {

constexpr unsigned kOfGemm = 1U << kGemm;
constexpr unsigned kOfCast = 1U << kCast;
constexpr unsigned kOfReduce = 1U << kReduce;

using Key = SpecKey;

// In canonical order.
constexpr SpecKey kKeys[] = {
    {"op", &Spec::op, kOfReduce, Key::kChoice, Key::kEqual, kReduceOpChoices, "The reduction"},
    {"a", &Spec::a, kOfGemm, Key::kType, Key::kEqual, nullptr, "Type of A"},
    {"b", &Spec::b, kOfGemm, Key::kType, Key::kEqual, nullptr, "Type of B"},
    {"in", &Spec::in, kOfCast | kOfReduce, Key::kType, Key::kEqual, nullptr, "Type of the input"},
    {"acc", &Spec::acc, kOfGemm | kOfReduce, Key::kType, Key::kEqual, nullptr,
     "Type of the accumulator (default: chosen from the inputs)"},
    {"out", &Spec::out, kOfGemm | kOfCast | kOfReduce, Key::kType, Key::kEqual, nullptr,
     "Type of the output"},
    {"m", &Spec::m, kOfGemm, Key::kExtent, Key::kRestricts, nullptr, "Fix the rows of A"},
    {"n", &Spec::n, kOfGemm, Key::kExtent, Key::kRestricts, nullptr, "Fix the columns of B"},
    {"k", &Spec::k, kOfGemm, Key::kExtent, Key::kRestricts, nullptr, "Fix the length of the sum"},
    {"a-layout", &Spec::a_layout, kOfGemm, Key::kChoice, Key::kRestricts, "any|mk|km",
     "Fix the layout of A: mk is row-major, km is transposed"},
    {"b-layout", &Spec::b_layout, kOfGemm, Key::kChoice, Key::kRestricts, "any|kn|nk|packed",
     "Fix the layout of B: kn is row-major, nk is transposed"},
    {"batch-reduce", &Spec::batch_reduce, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Sum over batches"},
    {"order", &Spec::order, kOfGemm, Key::kChoice, Key::kRestricts, "fixed|any",
     "any permits another order of additions, where that is faster"},
    {"a-zero", &Spec::a_zero, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Zero points of A, per tensor or per row"},
    {"b-zero", &Spec::b_zero, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Zero points of B, per tensor or per column"},
    {"scale", &Spec::scale, kOfGemm, Key::kFlag, Key::kPermits, nullptr, "A scale per tensor"},
    {"a-scale", &Spec::a_scale, kOfGemm, Key::kType, Key::kPermits, nullptr,
     "Type of the scales per row"},
    {"b-scale", &Spec::b_scale, kOfGemm, Key::kType, Key::kPermits, nullptr,
     "Type of the scales per column"},
    {"alpha", &Spec::alpha, kOfGemm, Key::kFlag, Key::kPermits, nullptr, "Multiply by alpha"},
    {"c", &Spec::c, kOfGemm, Key::kType, Key::kPermits, nullptr, "Type of C, in + beta * C"},
    {"bias", &Spec::bias, kOfGemm, Key::kType, Key::kPermits, nullptr,
     "Type of the bias per column"},
    {"activation", &Spec::activation, kOfGemm, Key::kChoice, Key::kEqual, "none|relu|gelu|any",
     "The activation; any lets each call choose"},
    {"clamp", &Spec::clamp, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Clamp after the activation"},
    {"out-zero", &Spec::out_zero, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Zero point of an integer output"},
};

Text print(const Spec &spec, const char *before_key, const char *before_value) {
  Text text;
  text.add("%s", kKindNames[spec.kind]);
  for (const SpecKey &key : kKeys) {
    const int32_t value = spec.*key.field;
    if (value <= 0 || (key.field == &Spec::acc && value == default_accumulator(spec))) continue;
    text.add(" %s%s%s", before_key, key.name, key.value == Key::kFlag ? "" : before_value);
    if (key.value == Key::kType) text.add("%s", info(value).name);
    if (key.value == Key::kExtent) text.add("%d", value);
    if (key.value == Key::kChoice) add_choice(text, key.choices, value);
  }
  return text;
}

widen_status check_operand(const char *name, widen_type type, widen_error *error) {
  if (type != 0 && info(type).operand) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s %s%s; a GEMM's operands can be %s", name,
                       type == 0 ? "has no type" : "is ", type == 0 ? "" : info(type).name,
                       type_names([](const TypeInfo &t) { return t.operand; }).c_str());
}

bool can_accumulate(widen_type acc, const Spec &spec) {
  return info(acc).accumulator && holds(acc, spec.a) && holds(acc, spec.b);
}

widen_status check_accumulator(const Spec &spec, widen_error *error) {
  if (can_accumulate(spec.acc, spec)) return WIDEN_OK;
  const Text usable = type_names([&](const TypeInfo &t) { return can_accumulate(t.type, spec); });
  return WIDEN_INVALID(error, "%s cannot be the accumulator of %s by %s; these can: %s",
                       info(spec.acc).name, info(spec.a).name, info(spec.b).name, usable.c_str());
}

widen_status check_zero_point(const char *name, bool present, widen_type owner,
                              widen_error *error) {
  if (!present || is_integer(owner)) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s is given for %s, but zero points belong to the integer types: %s",
                       name, info(owner).name,
                       type_names([](const TypeInfo &t) { return !t.is_float(); }).c_str());
}

widen_status complete_gemm(Spec &spec, widen_error *error) {
  WIDEN_TRY(check_operand("a", spec.a, error));
  WIDEN_TRY(check_operand("b", spec.b, error));
  if (spec.acc == 0) spec.acc = default_accumulator(spec);
  WIDEN_TRY(check_accumulator(spec, error));
  if (spec.out == 0) spec.out = spec.acc;
  WIDEN_TRY(check_zero_point("a-zero", spec.a_zero != 0, spec.a, error));
  WIDEN_TRY(check_zero_point("b-zero", spec.b_zero != 0, spec.b, error));
  WIDEN_TRY(check_zero_point("out-zero", spec.out_zero != 0, spec.out, error));
  for (const widen_type type : {spec.a_scale, spec.b_scale}) {
    if (!is_integer(type)) continue;
    return WIDEN_INVALID(error, "a-scale and b-scale cannot be %s; they can be %s", info(type).name,
                         type_names([](const TypeInfo &t) { return t.is_float(); }).c_str());
  }
  if (spec.activation == kAnyActivation && is_integer(epilogue_type(spec))) {
    return WIDEN_INVALID(error,
                         "activation=any needs a float epilogue, and this sum stays an integer; "
                         "use activation=relu or gelu, or add a scale");
  }
  return WIDEN_OK;
}

widen_status complete_cast(const Spec &spec, widen_error *error) {
  if (spec.in != 0 && spec.out != 0) return WIDEN_OK;
  return WIDEN_INVALID(error, "a cast needs both in and out, from %s", type_names().c_str());
}

}  // namespace

void add_choice(Text &text, const char *choices, int32_t index) {
  for (; index > 0; --index) choices = strchr(choices, '|') + 1;
  text.add("%.*s", static_cast<int>(strcspn(choices, "|")), choices);
}

SpecKeys spec_keys() {
  return {std::begin(kKeys), std::end(kKeys)};
}

widen_status complete(Spec &spec, widen_error *error) {
  if (spec.kind == kReduce) return complete_reduce(spec, error);
  return spec.kind == kGemm ? complete_gemm(spec, error) : complete_cast(spec, error);
}

bool covers(const Spec &kernel, const Spec &call) {
  if (kernel.kind != call.kind) return false;
  for (const SpecKey &key : kKeys) {
    const int32_t has = kernel.*key.field;
    const int32_t wants = call.*key.field;
    const bool served = has == wants || (key.match == Key::kPermits && wants == 0) ||
                        (key.match == Key::kRestricts && has == 0) ||
                        (wants == kEitherLayout && has != kPackedB) ||
                        (key.field == &Spec::activation && has == kAnyActivation) ||
                        key.field == &Spec::order;  // the call's order picks among the variants
    if (!served) return false;
  }
  // A skipped step must not change the path: an unscaled integer sum never becomes a float.
  return kernel.kind != kGemm || epilogue_type(kernel) == epilogue_type(call);
}

Spec generalized(Spec call) {
  for (const SpecKey &key : kKeys) {
    if (key.match == Key::kRestricts && key.field != &Spec::order) call.*key.field = 0;
  }
  return call;
}

Text spec_text(const Spec &spec) {
  return print(spec, "", "=");
}

Text spec_flags(const Spec &spec) {
  return print(spec, "--", " ");
}

widen_type default_accumulator(const Spec &spec) {
  if (spec.kind == kReduce) return default_reduce_accumulator(spec);
  return default_gemm_accumulator(spec.a, spec.b);
}

widen_type epilogue_type(const Spec &spec) {
  if (is_float(spec.acc)) return spec.acc;
  const bool needs_float = spec.scale != 0 || spec.a_scale != 0 || spec.b_scale != 0 ||
                           spec.alpha != 0 || spec.activation == WIDEN_ACTIVATION_GELU ||
                           is_float(spec.c) || is_float(spec.bias);
  if (!needs_float) return WIDEN_I64;
  return spec.acc == WIDEN_I64 || spec.out == WIDEN_F64 ? WIDEN_F64 : WIDEN_F32;
}

}  // namespace widen
