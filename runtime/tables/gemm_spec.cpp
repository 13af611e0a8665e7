#include <initializer_list>

#include "runtime/tables/spec.h"

namespace widen {
namespace {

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
                       type_names([](const TypeInfo &t) { return t.is_integer(); }).c_str());
}

widen_status check_block_product(const Spec &spec, widen_error *error) {
  const TypeInfo &b = info(spec.b);
  if (spec.a != WIDEN_F32 && spec.a != WIDEN_F16 && spec.a != WIDEN_BF16) {
    return WIDEN_INVALID(error, "a is %s, but %s is multiplied by f32, f16 or bf16",
                         info(spec.a).name, b.name);
  }
  if (spec.acc != 0 && spec.acc != WIDEN_F32)
    return WIDEN_INVALID(error, "the accumulator of %s is f32, not %s", b.name,
                         info(spec.acc).name);
  if (spec.k % b.record_elements != 0) {
    return WIDEN_INVALID(error, "K is %d, but %s needs a multiple of %d", spec.k, b.name,
                         b.record_elements);
  }
  if (spec.b_layout == kRowMajorB)
    return WIDEN_INVALID(error, "%s is contiguous along k, so b-layout cannot be kn", b.name);
  if (spec.batch_reduce == 0) return WIDEN_OK;
  return WIDEN_INVALID(error,
                       "batch-reduce takes no block format; add each product to the last, as c");
}

widen_status check_b(const Spec &spec, widen_error *error) {
  if (is_block(spec.b)) return check_block_product(spec, error);
  WIDEN_TRY(check_operand("b", spec.b, error));
  if (spec.quantize_a == 0) return WIDEN_OK;
  return WIDEN_INVALID(error, "quantize-a is given, but b is %s, and not a block format: %s",
                       info(spec.b).name,
                       type_names([](const TypeInfo &t) { return t.is_block(); }).c_str());
}

widen_status complete_gemm(Spec &spec, widen_error *error) {
  WIDEN_TRY(check_operand("a", spec.a, error));
  WIDEN_TRY(check_b(spec, error));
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
  if (is_integer(spec.gate)) {
    return WIDEN_INVALID(error, "the gate cannot be %s; it can be %s", info(spec.gate).name,
                         type_names([](const TypeInfo &t) { return t.is_float(); }).c_str());
  }
  if (spec.activation > WIDEN_ACTIVATION_GELU && spec.activation != kAnyActivation) {
    Text name;
    add_choice(name, kActivationChoices, spec.activation);
    if (spec.activation > WIDEN_ACTIVATION_GELU_TANH)
      return WIDEN_INVALID(error, "a product's activation cannot be %s; a cast's can",
                           name.c_str());
    if (epilogue_type(spec) != WIDEN_F32)
      return WIDEN_INVALID(error, "%s works in f32, but this product's epilogue is in f64",
                           name.c_str());
  }
  if (spec.activation == kAnyActivation && is_integer(epilogue_type(spec))) {
    return WIDEN_INVALID(error,
                         "activation=any needs a float epilogue, and this sum stays an integer; "
                         "use activation=relu or gelu, or add a scale");
  }
  return WIDEN_OK;
}

}  // namespace

const Rules gemm_rules = {
    .complete = complete_gemm,
    .default_accumulator =
        [](const Spec &spec) { return default_gemm_accumulator(spec.a, spec.b); },
    .path = epilogue_type};

widen_type epilogue_type(const Spec &spec) {
  if (is_float(spec.acc)) return spec.acc;
  const bool is_curved =
      spec.activation > WIDEN_ACTIVATION_RELU && spec.activation != kAnyActivation;
  const bool needs_float = spec.scale != 0 || spec.a_scale != 0 || spec.b_scale != 0 ||
                           spec.alpha != 0 || is_curved || spec.gate != 0 || is_float(spec.c) ||
                           is_float(spec.bias);
  if (!needs_float) return WIDEN_I64;
  return spec.acc == WIDEN_I64 || spec.out == WIDEN_F64 ? WIDEN_F64 : WIDEN_F32;
}

}  // namespace widen
