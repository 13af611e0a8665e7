// The numbers in the contract's tanh and in GELU's tanh form. docs/contract.md gives the sequences
// that use them. Changing a digit changes result bits.
#pragma once

namespace widen {

struct Tanh {
  // Below this, 1 - exp(-2t) would cancel.
  static constexpr float series_limit = 0.625F;
  // These interpolate (tanh(t) / t - 1) / t^2 in t^2 at Chebyshev nodes. The highest power comes
  // first.
  static constexpr float series[] = {-0x1.8f8de4p-8F, 0x1.58048ep-6F, -0x1.b9258ap-5F,
                                     0x1.110e1cp-3F, -0x1.555552p-2F};
};

struct GeluTanh {
  static constexpr float linear = 0x1.988454p+0F;  // 2 sqrt(2 / pi)
  static constexpr float cubic = 0x1.2444f2p-4F;   // 0.044715 times that
};

}  // namespace widen
