#include "runtime/tables/spec.h"

#include <cstring>
#include <initializer_list>
#include <iterator>

#include "runtime/tables/reduce_spec.h"
#include "runtime/tables/row_spec.h"

namespace widen {
namespace {

constexpr unsigned kOfGemm = 1U << kGemm;
constexpr unsigned kOfCast = 1U << kCast;
constexpr unsigned kOfReduce = 1U << kReduce;
constexpr unsigned kOfNorm = 1U << kNorm;
constexpr unsigned kOfRows = 1U << kSoftmax | kOfNorm;
constexpr unsigned kOfAttention = 1U << kAttention;

using Key = SpecKey;

// In canonical order. Kinds may give one name to different keys.
constexpr SpecKey kKeys[] = {
    {"op", &Spec::op, kOfReduce, Key::kChoice, Key::kEqual, kReduceOpChoices, "The reduction"},
    {"op", &Spec::norm, kOfNorm, Key::kChoice, Key::kEqual, kNormOpChoices, "The norm"},
    {"a", &Spec::a, kOfGemm, Key::kType, Key::kEqual, nullptr, "Type of A"},
    {"b", &Spec::b, kOfGemm, Key::kType, Key::kEqual, nullptr, "Type of B"},
    {"in", &Spec::in, kOfCast | kOfReduce | kOfRows, Key::kType, Key::kEqual, nullptr,
     "Type of the input"},
    {"q", &Spec::query, kOfAttention, Key::kType, Key::kEqual, nullptr, "Type of Q"},
    {"k", &Spec::key, kOfAttention, Key::kType, Key::kEqual, nullptr, "Type of K (default: Q's)"},
    {"v", &Spec::value, kOfAttention, Key::kType, Key::kEqual, nullptr, "Type of V (default: K's)"},
    {"acc", &Spec::acc, kOfGemm | kOfReduce, Key::kType, Key::kEqual, nullptr,
     "Type of the accumulator (default: chosen from the inputs)"},
    {"out", &Spec::out, ~0U, Key::kType, Key::kEqual, nullptr, "Type of the output"},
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
    {"quantize-a", &Spec::quantize_a, kOfGemm, Key::kFlag, Key::kEqual, nullptr,
     "Round A to bytes, 32 k at a time: the fast way to multiply by a block format"},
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
    {"weight", &Spec::weight, kOfNorm, Key::kType, Key::kPermits, nullptr,
     "Type of the weight per column"},
    {"mask", &Spec::mask, kOfAttention, Key::kType, Key::kPermits, nullptr,
     "Type of the mask; u8 is boolean"},
    {"softcap", &Spec::softcap, kOfAttention, Key::kFlag, Key::kPermits, nullptr,
     "Cap the scores by tanh"},
    {"sinks", &Spec::sinks, kOfAttention, Key::kType, Key::kPermits, nullptr,
     "Type of the sinks per head"},
    {"bias", &Spec::bias, kOfGemm | kOfNorm, Key::kType, Key::kPermits, nullptr,
     "Type of the bias per column"},
    {"activation", &Spec::activation, kOfGemm | kOfCast, Key::kChoice, Key::kEqual,
     kActivationChoices, "The activation; any lets each call choose"},
    {"gate", &Spec::gate, kOfGemm | kOfCast, Key::kType, Key::kPermits, nullptr,
     "Type of a tensor that multiplies the activation's result"},
    {"clamp", &Spec::clamp, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Clamp after the activation"},
    {"out-zero", &Spec::out_zero, kOfGemm, Key::kFlag, Key::kPermits, nullptr,
     "Zero point of an integer output"},
};

widen_status check_block_formats(const Spec &spec, widen_error *error) {
  for (const SpecKey &key : kKeys) {
    if (key.value != Key::kType || key.field == &Spec::b || !is_block(spec.*key.field)) continue;
    return WIDEN_INVALID(error, "%s is %s, but a block format can only be a GEMM's b, or be cast",
                         key.name, info(spec.*key.field).name);
  }
  return WIDEN_OK;
}

#define WIDEN_ROW(kind, name) &name##_rules,
constexpr const Rules *kRules[] = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW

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

}  // namespace

void add_choice(Text &text, const char *choices, int32_t index) {
  for (; index > 0; --index) choices = strchr(choices, '|') + 1;
  text.add("%.*s", static_cast<int>(strcspn(choices, "|")), choices);
}

SpecKeys spec_keys() {
  return {std::begin(kKeys), std::end(kKeys)};
}

widen_status complete(Spec &spec, widen_error *error) {
  if (spec.kind != kCast) WIDEN_TRY(check_block_formats(spec, error));
  return kRules[spec.kind]->complete(spec, error);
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
  const auto path = kRules[call.kind]->path;
  return path == nullptr || path(kernel) == path(call);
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
  const auto choose = kRules[spec.kind]->default_accumulator;
  return choose != nullptr ? choose(spec) : WIDEN_NO_TYPE;
}

}  // namespace widen
