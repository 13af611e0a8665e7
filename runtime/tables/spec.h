// A spec names a kernel: what it computes, never where or how. Its text form is
// `gemm a=f16 b=f16 out=f32`. One table of keys drives printing, parsing and the CLI's flags.
#pragma once

#include <cstdint>

#include "runtime/tables/operations.h"
#include "runtime/tables/status.h"
#include "runtime/tables/types.h"

namespace widen {

#define WIDEN_KIND(kind, name) kind,
enum Kind : int32_t { WIDEN_OPERATIONS(WIDEN_KIND) kKindCount };
#undef WIDEN_KIND
#define WIDEN_NAME(kind, name) #name,
inline constexpr const char *kKindNames[] = {WIDEN_OPERATIONS(WIDEN_NAME)};
#undef WIDEN_NAME

// Layouts name the axes from outer to inner. The inner one has stride 1.
enum ALayout : int32_t { kAnyA, kRowMajorA, kTransposedA };
enum BLayout : int32_t { kAnyB, kRowMajorB, kTransposedB, kPackedB };
// In a call's spec: the matrix is a vector, or empty, so it has both unpacked layouts.
inline constexpr int32_t kEitherLayout = -1;

// In a kernel's spec: each call chooses its activation.
inline constexpr widen_activation kAnyActivation = WIDEN_ACTIVATION_EXP + 1;
inline constexpr char kActivationChoices[] = "none|relu|gelu|silu|gelu-tanh|tanh|sigmoid|exp|any";

// Zero is an omitted key. In a kernel's spec an epilogue key permits the step; a call may skip it.
struct Spec {
  Kind kind = kGemm;
  widen_reduce_op op = 0;
  widen_type a = 0, b = 0, in = 0, acc = 0, out = 0;
  int32_t m = 0, n = 0, k = 0;
  int32_t a_layout = 0, b_layout = 0;
  int32_t batch_reduce = 0;
  widen_order order = 0;
  int32_t a_zero = 0, b_zero = 0;
  int32_t scale = 0;
  widen_type a_scale = 0, b_scale = 0;
  int32_t alpha = 0;
  widen_type c = 0, bias = 0;
  widen_activation activation = 0;
  int32_t clamp = 0, out_zero = 0;
  int32_t quantize_a = 0;
  widen_type gate = 0;
  widen_norm_op norm = 0;
  widen_type weight = 0, query = 0, key = 0, value = 0, mask = 0, sinks = 0;
  int32_t softcap = 0;
};

struct SpecKey {
  enum Value { kType, kExtent, kFlag, kChoice };
  // When a kernel's value serves a call's.
  enum Match {
    kEqual,
    kPermits,    // also when the call omits the key
    kRestricts,  // also when the kernel omits the key
  };

  const char *name;
  int32_t Spec::*field;
  unsigned kinds;  // a bit for each Kind that has the key
  Value value;
  Match match;
  const char *choices;  // separated by '|', in the order of their values
  const char *help;

  bool belongs_to(Kind kind) const { return (kinds >> kind & 1) != 0; }
};

struct SpecKeys {
  const SpecKey *first, *last;
  const SpecKey *begin() const { return first; }
  const SpecKey *end() const { return last; }
};
SpecKeys spec_keys();

// What the keys leave unsaid of an operation's specs.
struct Rules {
  widen_status (*complete)(Spec &, widen_error *);
  widen_type (*default_accumulator)(const Spec &) = nullptr;
  // The type that a sum is finished in. Skipping a step must not change it.
  widen_type (*path)(const Spec &) = nullptr;
};
#define WIDEN_DECLARE(kind, name) extern const Rules name##_rules;
WIDEN_OPERATIONS(WIDEN_DECLARE)
#undef WIDEN_DECLARE

// Appends the index-th of a key's choices.
void add_choice(Text &text, const char *choices, int32_t index);

// Refuses a call's activation that is none of the enum's.
inline widen_status check_activation(widen_activation activation, widen_error *error) {
  if (activation >= 0 && activation < kAnyActivation) return WIDEN_OK;
  return WIDEN_INVALID(error, "activation is %d, which is no widen_activation", activation);
}

// Fills in the default accumulator and output, and refuses a spec that makes no sense.
widen_status complete(Spec &spec, widen_error *error);

// The functions below take completed specs.

// Whether a kernel generated for `kernel` computes `call` with the contract's bits.
bool covers(const Spec &kernel, const Spec &call);

// Without the call's shape and layouts: a kernel that serves this call and its like.
Spec generalized(Spec call);

Text spec_text(const Spec &spec);   // gemm a=f16 b=f16 out=f32
Text spec_flags(const Spec &spec);  // gemm --a f16 --b f16 --out f32

widen_type default_accumulator(const Spec &spec);
constexpr widen_type default_gemm_accumulator(widen_type a, widen_type b) {
  if (a == WIDEN_F64 || b == WIDEN_F64) return WIDEN_F64;
  if (!is_integer(a) || !is_integer(b)) return WIDEN_F32;
  return a == WIDEN_I16 || b == WIDEN_I16 ? WIDEN_I64 : WIDEN_I32;
}

constexpr bool has_block_format(const Spec &spec) {
  return is_block(spec.b) || is_block(spec.in) || is_block(spec.out);
}

// What this GPU lacks, as in "takes no ..."; or else NULL.
constexpr const char *what_needs_a_cpu(const Spec &spec, widen_target gpu) {
  if (gpu != WIDEN_TARGET_VULKAN) return nullptr;
  // Its casts are exact, which these could not be.
  if (spec.kind == kCast && has_block_format(spec)) return "cast of a block format";
  const bool has_all = spec.gate != 0 && spec.c != 0 && spec.bias != 0 && spec.a_scale != 0 &&
                       spec.b_scale != 0 && spec.a_zero != 0 && spec.b_zero != 0;
  return has_all ? "product with all seven optional tensors" : nullptr;
}

// The same for a GPU that has no code for the spec, which may be for want of its whole operation.
constexpr const char *what_is_lacking(const Spec &spec, widen_target gpu) {
  return what_needs_a_cpu(spec, gpu) != nullptr ? what_needs_a_cpu(spec, gpu)
                                                : kKindNames[spec.kind];
}

// The type of a GEMM's epilogue steps: f32, f64, or i64 if the sum never passes through a float.
widen_type epilogue_type(const Spec &spec);

// The names of the types for which `accept` holds, separated by commas.
template <typename Accept>
Text type_names(const Accept &accept) {
  Text names;
  for (const TypeInfo &type : kTypes) {
    if (accept(type)) names.add("%s%s", names.empty() ? "" : ", ", type.name);
  }
  return names;
}
inline Text type_names() {
  return type_names([](const TypeInfo &) { return true; });
}

}  // namespace widen
