#include "generators/formats/groups.h"

namespace widen {
namespace {

using namespace Halide;

Expr magnitude_bits(const Expr &value) {
  return reinterpret<int32_t>(value) & INT32_MAX;
}

Expr is_finite_number(const Expr &value) {
  return magnitude_bits(value) < 0x7F800000;
}

Expr or_zero(const Expr &keep, const Expr &value) {
  return select_exactly(keep, value, 0.0F);
}

// Defines a Func for the group, and returns its value.
Expr once(Groups &groups, const std::string &name, const Expr &value) {
  Func func = groups.others.emplace_back(name);
  func(groups.group, groups.row) = value;
  return func(groups.group, groups.row);
}

// The first value of the largest magnitude.
Expr farthest(Groups &groups) {
  const Expr value = groups.values(groups.each, groups.group, groups.row);
  const Expr largest = groups.largest(groups.group, groups.row);
  const Expr place_and_sign = 2 * groups.each + cast<int32_t>(bits_of(value) >> 31);
  const Expr first = once(groups, "first", INT32_MAX);
  groups.others.back()(groups.group, groups.row) =
      min(first, select(magnitude_bits(value) == largest, place_and_sign, INT32_MAX));
  return reinterpret<float>(bits_of(largest) | bits_of(first) << 31);
}

}  // namespace

Groups::Groups(const Conversions &conversions, widen_type type,
               const std::function<Expr(const Expr &, const Expr &)> &read) {
  const Expr stored = read(group * kGroupLength + k, row);
  // An f64 is the only type that widen() will not round.
  values(k, group, row) = type == WIDEN_F64 ? conversions.narrow(stored, WIDEN_F32)
                                            : conversions.widen(type, stored, Float(32));
  largest(group, row) = 0;
  largest(group, row) = max(largest(group, row), magnitude_bits(values(each, group, row)));
}

void round_to_bytes(Groups &groups) {
  const Var &group = groups.group;
  const Var &row = groups.row;
  const Expr largest = reinterpret<float>(groups.largest(group, row));
  const Expr quotient = strict_float(127.0F / largest);
  const Expr inverse = once(groups, "inverse", or_zero(is_finite_number(quotient), quotient));
  groups.step(group, row) = strict_float(largest / 127.0F);
  // Beside an infinity or NaN the inverse is 0, so every product is 0 or NaN.
  const Expr value = or_zero(is_finite_number(largest), groups.values(groups.k, group, row));
  groups.q(groups.k, group, row) = cast<int32_t>(round(strict_float(value * inverse)));
}

void round_to_format(Groups &groups, const BlockFormat &format) {
  const Var &group = groups.group;
  const Var &row = groups.row;
  const bool is_byte = format.low.bits == 8;
  const Expr largest = reinterpret<float>(groups.largest(group, row));
  groups.step(group, row) = strict_float(is_byte ? largest / 127.0F : farthest(groups) / -8.0F);
  const Expr d = groups.step(group, row);
  const Expr inverse =
      once(groups, "inverse", or_zero(magnitude_bits(d) != 0, strict_float(1 / d)));
  const Expr product = strict_float(groups.values(groups.k, group, row) * inverse);
  const Expr scaled = or_zero(is_finite_number(product), product);
  const Expr whole = cast<int32_t>(scaled);
  const Expr halves_away = whole + cast<int32_t>(strict_float((scaled - cast<float>(whole)) * 2));
  const Expr nibble = min(cast<int32_t>(strict_float(scaled + 8.5F)), 15);
  groups.q(groups.k, group, row) =
      is_byte ? halves_away : select(is_finite_number(product), nibble, 0);
}

Expr record_byte(const Groups &groups, const Conversions &conversions, const BlockFormat &format,
                 const Expr &at, const Expr &group, const Expr &row) {
  const Plane &plane = format.low;
  const Expr d = groups.step(group, row);
  const Expr half =
      select(magnitude_bits(d) > 0x7F800000, kNanScale, conversions.narrow(d, WIDEN_F16));
  Expr codes = 0;
  for (int shift = 0; shift < 8; shift += plane.bits) {
    const Expr index = max(at - plane.at, 0) + shift / plane.bits * plane.run;
    codes = codes | groups.q(index, group, row) << shift;
  }
  return cast<uint8_t>(select(at < plane.at, cast<int32_t>(half) >> 8 * min(at, 1), codes));
}

}  // namespace widen
