#include "generators/formats/exp.h"

#include "generators/formats/conversions.h"
#include "runtime/tables/exp_constants.h"

namespace widen {

using namespace Halide;

// Adding one of these rounds to a whole number n, and leaves the exponent of 2^(n + 65) or of
// 2^(n - 65) in the low bits.
constexpr float kRounderBelowZero = 0x1.8p23F + 127 + 65, kRounderAboveZero = 0x1.8p23F + 127 - 65;

// The power of two is applied in two steps, so that only the second rounds. Where the result is 0,
// that step is by 0, since an underflow takes some CPUs a hundred cycles.
static Expr exp_in_range(const Expr &x, const Expr &rounder, const Expr &last_factor) {
  return with_value(x * Exp::log2_e + rounder, [&](const Expr &rounded) {
    const Expr whole = rounded - rounder;
    return with_value(x - whole * Exp::ln2_high - whole * Exp::ln2_low, [&](const Expr &rest) {
      const Expr square = rest * rest;
      const auto &c = Exp::series;
      const Expr curve = c[0] + c[1] * rest + square * (c[2] + c[3] * rest + c[4] * square);
      const Expr series = 1.0F + (rest + square * curve);
      return series * reinterpret<float>(bits_of(rounded) << 23) * last_factor;
    });
  });
}

Expr exp_of_negative(const Expr &x) {
  return strict_float(with_value(x, [](const Expr &given) {
    const Expr vanishes = given < Exp::lowest;
    return with_value(select_exactly(vanishes, 0.0F, given), [&](const Expr &kept) {
      return exp_in_range(kept, kRounderBelowZero, select_exactly(vanishes, 0.0F, 0x1p-65F));
    });
  }));
}

Expr exponential(const Expr &x) {
  return strict_float(with_value(x, [](const Expr &given) {
    const Expr vanishes = given < Exp::lowest;
    const Expr grows = 0.0F < given;
    const Expr capped = select_exactly(Exp::highest < given, Exp::highest, given);
    return with_value(select_exactly(vanishes, 0.0F, capped), [&](const Expr &kept) {
      return exp_in_range(kept, select_exactly(grows, kRounderAboveZero, kRounderBelowZero),
                          select_exactly(vanishes, 0.0F, select_exactly(grows, 0x1p65F, 0x1p-65F)));
    });
  }));
}

// exp(-|x|)
static Expr decay(const Expr &x) {
  return exp_of_negative(reinterpret<float>(bits_of(x) | Expr(uint32_t{1} << 31)));
}

Expr sigmoid(const Expr &x) {
  return strict_float(with_value(x, [](const Expr &given) {
    return with_value(decay(given), [&](const Expr &e) {
      return select_exactly(given < 0.0F, e, 1.0F) / (1.0F + e);
    });
  }));
}

Expr times_sigmoid(const Expr &x, const Expr &logit) {
  return strict_float(with_value(x, [&](const Expr &given) {
    return with_value(decay(logit), [&](const Expr &e) {
      // Past the limit e is 0, and its product with any finite number below 0 is -0.
      const Expr finite = select_exactly(given < Exp::lowest, -1.0F, given);
      return select_exactly(given < 0.0F, finite * e, given) / (1.0F + e);
    });
  }));
}

Expr silu(const Expr &x) {
  return with_value(x, [](const Expr &given) { return times_sigmoid(given, given); });
}

}  // namespace widen
