// The numbers in the contract's exp. docs/attention.md gives the sequence that uses them. Changing
// a digit changes result bits.
#pragma once

namespace widen {

struct Exp {
  // Beyond these, the result rounds to 0 and to infinity.
  static constexpr float lowest = -104, highest = 89;
  static constexpr float log2_e = 0x1.715476p+0F;
  // The first is so short that its multiples are exact.
  static constexpr float ln2_high = 0x1.62e4p-1F, ln2_low = 0x1.7f7d1cp-20F;
  // These interpolate (exp(r) - 1 - r) / r^2 at Chebyshev nodes. The lowest power comes first.
  static constexpr float series[] = {0.5F, 0x1.5554dcp-3F, 0x1.55551ap-5F, 0x1.120ba2p-7F,
                                     0x1.6d113cp-10F};
};

}  // namespace widen
