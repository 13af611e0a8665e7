#include "runtime/reference/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace widen::reference {
namespace {

template <typename Value>
Value read_as(const void *element) {
  Value value;
  memcpy(&value, element, sizeof(value));
  return value;
}

// Every supported CPU is little-endian.
void write_bits(const TypeInfo &type, uint64_t bits, void *element) {
  memcpy(element, &bits, type.bytes());
}

void write_code(const TypeInfo &type, bool negative, uint64_t code, void *element) {
  const uint64_t sign = static_cast<uint64_t>(negative) << (type.value_bits - 1);
  write_bits(type, (sign | code) << type.padding_bits(), element);
}

// value / 2^shift, to nearest even.
uint64_t shift_to_nearest_even(uint64_t value, int shift) {
  if (shift <= 0) return value << -shift;
  if (shift > 64) return 0;
  const unsigned __int128 wide = value;
  const auto kept = static_cast<uint64_t>(wide >> shift);
  const auto dropped = static_cast<uint64_t>(wide - (wide >> shift << shift));
  const uint64_t half = uint64_t{1} << (shift - 1);
  return kept + (dropped > half || (dropped == half && kept % 2 == 1) ? 1 : 0);
}

// The code nearest to significand * 2^exponent. A carry out of the fraction lands in the exponent.
uint64_t nearest_code(const TypeInfo &type, uint64_t significand, int exponent) {
  if (significand == 0) return 0;
  const int least_binade = 1 - type.exponent_bias();
  const int binade = std::max(exponent + 63 - __builtin_clzll(significand), least_binade);
  const uint64_t steps =
      shift_to_nearest_even(significand, binade - type.fraction_bits() - exponent);
  const uint64_t code =
      (static_cast<uint64_t>(binade - least_binade) << type.fraction_bits()) + steps;
  if (code <= type.largest_code()) return code;
  return type.saturates ? type.largest_code() : type.infinity_code();
}

void write_saturated(const TypeInfo &type, __int128 value, void *element) {
  write_bits(type,
             static_cast<uint64_t>(std::clamp<__int128>(value, type.lowest(), type.highest())),
             element);
}

double decode(const TypeInfo &type, uint64_t bits) {
  const uint64_t code = bits & type.nan_code();
  const int biased = static_cast<int>(code >> type.fraction_bits());
  const uint64_t one = uint64_t{1} << type.fraction_bits();
  double magnitude = std::ldexp(static_cast<double>(code % one + (biased > 0 ? one : 0)),
                                std::max(biased, 1) - type.exponent_bias() - type.fraction_bits());
  if (code > type.largest_code()) {
    magnitude = type.encoding == Encoding::kIeee && code == type.infinity_code() ? INFINITY : NAN;
  }
  return code == bits ? magnitude : -magnitude;
}

}  // namespace

int64_t load_integer(widen_type type, const void *element) {
  switch (type) {
    case WIDEN_I8: return read_as<int8_t>(element);
    case WIDEN_U8: return read_as<uint8_t>(element);
    case WIDEN_I16: return read_as<int16_t>(element);
    case WIDEN_I32: return read_as<int32_t>(element);
    default: return read_as<int64_t>(element);
  }
}

double load_double(widen_type type, const void *element) {
  if (is_integer(type)) return static_cast<double>(load_integer(type, element));
  if (type == WIDEN_F64) return read_as<double>(element);
  if (type == WIDEN_F32) return read_as<float>(element);
  if (type == WIDEN_TF32) {
    float rounded = 0;
    store_double(WIDEN_TF32, read_as<float>(element), &rounded);
    return rounded;
  }
  return decode(info(type),
                info(type).bytes() == 1 ? read_as<uint8_t>(element) : read_as<uint16_t>(element));
}

void store_double(widen_type type, double value, void *element, int64_t zero_point) {
  const TypeInfo &to = info(type);
  const bool negative = std::signbit(value);
  if (std::isnan(value)) {
    return to.is_float() ? write_code(to, negative, to.nan_code(), element)
                         : write_saturated(to, zero_point, element);
  }
  if (to.is_float() && std::isinf(value))
    return write_code(to, negative, to.infinity_code(), element);
  // Past 2^65, every integer type saturates whatever the zero point.
  const double magnitude = to.is_float() ? std::fabs(value) : std::min(std::fabs(value), 0x1p65);
  int exponent = 0;
  const auto significand = static_cast<uint64_t>(std::frexp(magnitude, &exponent) * 0x1p53);
  exponent -= 53;
  if (to.is_float())
    return write_code(to, negative, nearest_code(to, significand, exponent), element);
  const __int128 whole = exponent >= 0 ? static_cast<__int128>(significand) << exponent
                                       : shift_to_nearest_even(significand, -exponent);
  write_saturated(to, (negative ? -whole : whole) + zero_point, element);
}

void store_integer(widen_type type, int64_t value, void *element, int64_t zero_point) {
  const TypeInfo &to = info(type);
  if (!to.is_float())
    return write_saturated(to, static_cast<__int128>(value) + zero_point, element);
  const auto bits = static_cast<uint64_t>(value);
  write_code(to, value < 0, nearest_code(to, value < 0 ? -bits : bits, 0), element);
}

void convert(widen_type from, const void *source, widen_type to, void *destination) {
  if (is_integer(from)) {
    store_integer(to, load_integer(from, source), destination);
  } else {
    store_double(to, load_double(from, source), destination);
  }
}

}  // namespace widen::reference
