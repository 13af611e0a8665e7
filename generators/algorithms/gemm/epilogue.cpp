#include "generators/algorithms/gemm/epilogue.h"

#include <algorithm>

#include "generators/formats/exp.h"
#include "generators/formats/gelu.h"
#include "generators/formats/tanh.h"

namespace widen {
namespace {

using namespace Halide;

Type float_type(const Spec &spec) {
  return storage_type(epilogue_type(spec));
}

bool is_added_exactly(const Spec &spec, widen_type type) {
  return is_integer(spec.acc) && is_integer(type);
}

bool has_i64(const std::vector<Expr> &terms) {
  return std::any_of(terms.begin(), terms.end(),
                     [](const Expr &term) { return term.type().bits() == 64; });
}

// The exact sum of up to three integers, saturated to `type`, which holds each of them.
Expr exact_sum(std::vector<Expr> terms, Type type) {
  const bool may_saturate = type.bits() < 64 || has_i64(terms);
  for (Expr &term : terms) term = cast(type, term);
  const auto add = [&](const Expr &x, const Expr &y) {
    return may_saturate ? saturating_add(x, y) : x + y;
  };
  if (terms.size() < 3) return terms.size() == 1 ? terms[0] : add(terms[0], terms[1]);
  // If any two have opposite signs the least and the greatest do, and their sum cannot saturate.
  const Expr low = min(terms[0], terms[1]);
  const Expr high = max(terms[0], terms[1]);
  return add(add(min(low, terms[2]), max(high, terms[2])), min(max(terms[2], low), high));
}

// That sum, rounded once.
Expr rounded_sum(const GemmInputs &inputs, const std::vector<Expr> &terms) {
  const Type type = float_type(inputs.spec);
  if (has_i64(terms)) return inputs.conversions.widen(WIDEN_I64, exact_sum(terms, Int(64)), type);
  if (terms.size() == 1) return cast(type, terms[0]);
  // The sums of the high and of the low halves are exact, so i64 lanes are not needed.
  Expr high = 0;
  Expr low = 0;
  for (const Expr &term : terms) {
    high += term >> 16;
    low += term & 0xFFFF;
  }
  return strict_float(cast(type, high) * 65536 + cast(type, low));
}

Expr finish_in_integers(const GemmInputs &inputs, const std::vector<Expr> &terms) {
  const Spec &spec = inputs.spec;
  // Saturating early to i32 is harmless if the output saturates at least as soon.
  const int out_bits = info(spec.out).value_bits + (spec.out_zero != 0 ? 1 : 0);
  const bool fits_i32 =
      !has_i64(terms) && terms.size() <= 2 && is_integer(spec.out) && out_bits <= 32;
  const Type type = Int(fits_i32 ? 32 : 64);
  Expr value = exact_sum(terms, type);
  if (spec.activation == WIDEN_ACTIVATION_RELU) value = max(value, 0);
  if (spec.clamp != 0) {
    value = min(max(value, saturating_cast(type, inputs.clamp_min)),
                saturating_cast(type, inputs.clamp_max));
  }
  return value;
}

// Unlike select(), this skips the side that is not taken.
Expr either(const Expr &condition, const Expr &taken, const Expr &otherwise) {
  return Internal::Call::make(taken.type(), Internal::Call::if_then_else,
                              {condition, taken, otherwise}, Internal::Call::PureIntrinsic);
}

Expr activate(const GemmInputs &inputs, const Expr &value) {
  const Expr zero = cast(value.type(), 0);
  // Not <=, which Halide turns into the negation of > on x86, so that NaN passes it.
  const auto relu = [&](const Expr &taken) {
    const Expr clipped = select_exactly(taken && value < zero, zero, value);
    return is_integer(inputs.spec.out) ? clipped : select_exactly(taken, clipped + zero, clipped);
  };
  switch (inputs.spec.activation) {
    case WIDEN_ACTIVATION_RELU: return relu(Internal::const_true());
    case WIDEN_ACTIVATION_GELU: return gelu(value);
    case WIDEN_ACTIVATION_SILU: return silu(value);
    case WIDEN_ACTIVATION_GELU_TANH: return gelu_tanh(value);
    case kAnyActivation: {
      Expr others = either(inputs.takes(kStepGelu), gelu(value), relu(inputs.takes(kStepRelu)));
      if (value.type().bits() == 64) return others;
      // Halide computes all that is used twice first, and LLVM moves it back under a branch only if
      // it holds no branch itself. So these two cannot share their code.
      const Expr sigmoidal = either(inputs.takes(kStepSilu), silu(value), gelu_tanh(value));
      return either(inputs.takes(kStepSilu) || inputs.takes(kStepGeluTanh), sigmoidal, others);
    }
    default: return value;
  }
}

Expr finish_in_floats(const GemmInputs &inputs, Expr value, const EpilogueValues &values) {
  const Spec &spec = inputs.spec;
  const Type type = value.type();
  if (spec.scale != 0) value *= inputs.scale;
  if (spec.a_scale != 0) {
    const Expr scale = inputs.conversions.widen(spec.a_scale, values.a_scale, type);
    value *= select_exactly(inputs.takes(kStepAScale), scale, cast(type, 1));
  }
  if (spec.b_scale != 0) value *= values.b_scale;
  if (spec.alpha != 0) value *= inputs.alpha;
  if (spec.c != 0 && !is_added_exactly(spec, spec.c)) {
    const Expr added = value + inputs.beta * inputs.conversions.widen(spec.c, values.c, type);
    value = select_exactly(inputs.takes(kStepC), added, value);
  }
  if (spec.bias != 0 && !is_added_exactly(spec, spec.bias)) value += values.bias;
  value = with_value(value, [&](const Expr &x) { return activate(inputs, x); });
  if (spec.gate != 0) {
    const Expr gate = inputs.conversions.widen(spec.gate, values.gate, type);
    value *= select_exactly(inputs.takes(kStepGate), gate, cast(type, 1));
  }
  if (spec.clamp != 0) {
    value = with_value(value, [&](const Expr &x) {
      return select_exactly(x < inputs.clamp_min, inputs.clamp_min, x);
    });
    value = with_value(value, [&](const Expr &x) {
      return select_exactly(inputs.clamp_max < x, inputs.clamp_max, x);
    });
  }
  return strict_float(value);
}

Expr as_addend(const Expr &integer) {
  return cast(Int(std::max(integer.type().bits(), 32)), integer);
}

}  // namespace

Expr column_scale(const GemmInputs &inputs, const Expr &stored) {
  const Type type = float_type(inputs.spec);
  return select_exactly(inputs.takes(kStepBScale),
                        inputs.conversions.widen(inputs.spec.b_scale, stored, type), cast(type, 1));
}

Expr column_bias(const GemmInputs &inputs, const Expr &stored) {
  const Spec &spec = inputs.spec;
  if (is_added_exactly(spec, spec.bias))
    return select(inputs.takes(kStepBias), as_addend(stored), 0);
  // Only -0 leaves every value as it is. Halide's constants do not tell it from +0.
  const Expr bits = bits_of(inputs.conversions.widen(spec.bias, stored, float_type(spec)));
  const Expr minus_zero = (cast(bits.type(), inputs.opaque_zero()) + 1) << (bits.type().bits() - 1);
  return reinterpret(float_type(spec), select(inputs.takes(kStepBias), bits, minus_zero));
}

Expr epilogue(const GemmInputs &inputs, const Expr &sum, const Expr &n, const Expr &m,
              EpilogueValues values) {
  const Spec &spec = inputs.spec;
  const auto lacks = [](const Expr &value, widen_type type) {
    return type != 0 && !value.defined();
  };
  if (lacks(values.c, spec.c)) values.c = GemmInputs::read(inputs.c, {n, m});
  if (lacks(values.gate, spec.gate)) values.gate = GemmInputs::read(inputs.gate, {n, m});
  if (lacks(values.a_scale, spec.a_scale)) values.a_scale = GemmInputs::read(inputs.a_scale, {m});
  if (lacks(values.b_scale, spec.b_scale))
    values.b_scale = column_scale(inputs, GemmInputs::read(inputs.b_scale, {n}));
  if (lacks(values.bias, spec.bias))
    values.bias = column_bias(inputs, GemmInputs::read(inputs.bias, {n}));
  // Where beta is 0 the runtime gives a harmless C, but a whole pipeline has the caller's.
  if (inputs.is_checked && inputs.beta.defined())
    values.c = either(inputs.takes(kStepC), values.c, cast(values.c.type(), 0));

  std::vector<Expr> terms = {sum};
  if (is_added_exactly(spec, spec.bias)) terms.push_back(values.bias);
  if (is_added_exactly(spec, spec.c))
    terms.push_back(select(inputs.takes(kStepC), as_addend(values.c), 0));

  const Expr value =
      is_integer(epilogue_type(spec))
          ? finish_in_integers(inputs, terms)
          : finish_in_floats(inputs, is_float(spec.acc) ? sum : rounded_sum(inputs, terms), values);
  return with_value(value, [&](const Expr &x) {
    return inputs.conversions.narrow(x, spec.out, inputs.out_zero);
  });
}

}  // namespace widen
