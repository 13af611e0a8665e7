// The arguments of a GEMM pipeline, for the generator that declares them and the runtime that
// passes them. Axes run from the innermost out.
#pragma once

#include "runtime/tables/spec.h"

namespace widen {

// A pipeline takes those that its spec asks for, in this order.
enum class GemmArgument {
  kA,       // (k, m, batch axes...)
  kB,       // (n, k, batch axes...); of a block format, (n, byte)
  kPanels,  // B again: (column in the panel * step length + member, step, panel), or records' words
  kColumnSums,  // (n), of those panels
  kBIsPacked,   // read the panels, and not B
  kLoose,       // (column in the panel, record, panel): what a block format's panels leave out
  kRoundedA,    // (word, m, group), from kGemmRoundA
  kAZero,
  kBZero,
  kAScale,
  kBScale,
  kBias,
  kC,     // (n, m)
  kGate,  // likewise
  kScale,
  kAlpha,
  kBeta,
  kClampMin,
  kClampMax,
  kOutZero,
  kSteps,  // of GemmStep
  kOut,    // (n, m)
};

// The steps of the epilogue that have no identity value.
enum GemmStep : uint32_t {
  kStepBScale = 1,
  kStepC = 2,
  kStepBias = 4,
  kStepRelu = 8,
  kStepGelu = 16,
  kStepAScale = 32,
  kStepSilu = 64,
  kStepGate = 128,
  kStepGeluTanh = 256,
};

class GemmSignature {
 public:
  constexpr explicit GemmSignature(const Spec &spec) {
    using Argument = GemmArgument;
    // An integer C is added to an integer sum as it is.
    const bool has_beta = is_float(spec.c) || (spec.c != 0 && is_float(spec.acc));
    only_if(is_block(spec.b), Argument::kLoose).only_if(spec.quantize_a, Argument::kRoundedA);
    only_if(spec.a_zero, Argument::kAZero).only_if(spec.b_zero, Argument::kBZero);
    only_if(spec.a_scale, Argument::kAScale).only_if(spec.b_scale, Argument::kBScale);
    only_if(spec.bias, Argument::kBias).only_if(spec.c, Argument::kC);
    only_if(spec.gate, Argument::kGate);
    only_if(spec.scale, Argument::kScale).only_if(spec.alpha, Argument::kAlpha);
    only_if(has_beta, Argument::kBeta).only_if(spec.out_zero, Argument::kOutZero);
    only_if(spec.clamp, Argument::kClampMin).only_if(spec.clamp, Argument::kClampMax);
  }

  constexpr bool has(GemmArgument argument) const { return (present_ & bit(argument)) != 0; }
  // Among those that are present.
  constexpr int place(GemmArgument argument) const {
    return __builtin_popcount(present_ & (bit(argument) - 1));
  }

 private:
  static constexpr uint32_t bit(GemmArgument argument) { return 1U << static_cast<int>(argument); }
  constexpr GemmSignature &only_if(int32_t key, GemmArgument argument) {
    if (key == 0) present_ &= ~bit(argument);
    return *this;
  }

  uint32_t present_ = ~0U;
};

}  // namespace widen
