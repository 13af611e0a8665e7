#include "generators/formats/quotient.h"

namespace widen {
namespace {

using namespace Halide;

constexpr int kFractionBits = 23;
constexpr int kQuotientBits = 26;  // an f32's, and two more to round by

// Names each intermediate value once. Halide walks a shared expression once for each use.
class Steps {
 public:
  Expr operator()(const Expr &value) {
    lets_.emplace_back(Internal::unique_name('q'), value);
    return Internal::Variable::make(value.type(), lets_.back().first);
  }
  Expr around(Expr result) const {
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let)
      result = Internal::Let::make(let->first, let->second, result);
    return result;
  }

 private:
  std::vector<std::pair<std::string, Expr>> lets_;
};

struct Normalized {
  Expr bits;  // with the leading one in bit 30
  Expr shift;
};

Normalized normalized(Steps &step, Expr bits) {
  Expr shift = 0;
  for (const int by : {16, 8, 4, 2, 1}) {
    const Expr has_room = step(bits < 1 << (31 - by));
    bits = step(select(has_room, bits << by, bits));
    shift += select(has_room, by, 0);
  }
  return {bits, step(shift)};
}

// The f64 quotient as an f32, by long division in 32-bit integers. With `to_odd`, what is cut off
// sets the last bit, so that a narrower type can still round it once.
Expr divide_in_integers(const Expr &sum, const Expr &count, bool to_odd) {
  Steps step;
  const Expr one = cast<uint32_t>(1);
  const Expr infinity = one * 0x7F800000;
  const Expr bits = step(bits_of(sum));
  const Expr magnitude = step(bits & 0x7FFFFFFF);
  const Expr field = step(max(magnitude >> kFractionBits, 1));
  const Normalized top = normalized(step, step(magnitude - ((field - 1) << kFractionBits)));
  const Normalized bottom = normalized(step, step(cast<uint32_t>(count)));
  const Expr is_less = step(top.bits < bottom.bits);
  const Expr exponent = step(cast<int32_t>(field) - kFractionBits - top.shift + bottom.shift -
                             cast<int32_t>(is_less));

  Expr rest = step(top.bits << cast<uint32_t>(is_less));
  Expr quotient = cast<uint32_t>(0);
  for (int place = kQuotientBits - 1; place >= 0; --place) {
    const Expr goes = step(rest >= bottom.bits);
    quotient = step(quotient | select(goes, one << place, 0));
    rest = step(select(goes, rest - bottom.bits, rest) << (place > 0 ? 1 : 0));
  }
  // f64 has 27 more bits, and so rounds away a remainder that is this near to either end.
  const Expr unseen = step(bottom.bits >> 28);
  const Expr rounds_up = step(bottom.bits - rest <= unseen);
  const Expr kept = step(select(rounds_up, quotient + 1, quotient | cast<uint32_t>(rest > unseen)));

  const Expr dropped = step(cast<uint32_t>(clamp(3 - exponent, 2, kQuotientBits + 2)));
  const Expr mask = step((one << dropped) - 1);
  const Expr rounded = to_odd ? kept >> dropped | min(kept & mask, 1)
                              : (kept + (mask >> 1) + (kept >> dropped & 1)) >> dropped;
  const Expr finite = (cast<uint32_t>(max(exponent, 1) - 1) << kFractionBits) + rounded;
  const Expr result =
      select(cast<uint32_t>(count) == 0, one * 0x7FFFFFFF,  // 0 / 0
             magnitude == 0 || magnitude >= infinity, bits, (bits ^ magnitude) | finite);
  return reinterpret<float>(step.around(result));
}

}  // namespace

Expr narrowed_quotient(const Conversions &conversions, const Expr &sum, const Expr &count,
                       widen_type to) {
  if (conversions.is_ieee || sum.type() != Float(32) || !holds(WIDEN_F32, to))
    return conversions.narrow(cast<double>(sum) / cast<double>(count), to);
  return with_value(divide_in_integers(sum, count, to != WIDEN_F32),
                    [&](const Expr &quotient) { return conversions.narrow(quotient, to); });
}

}  // namespace widen
