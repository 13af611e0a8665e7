#include "tests/support/formats.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

namespace widen::test {
namespace {

static_assert(LDBL_MANT_DIG >= 64);

struct Format {
  int digits;          // of the significand; 0 for an integer
  int least_exponent;  // of a normal value
  Real lowest, largest;
  Real on_overflow, on_infinity;
};

constexpr Real kInfinity = INFINITY;

Format format_of(widen_type type) {
  const auto ieee = [](int digits, int least_exponent, Real largest) {
    return Format{digits, least_exponent, -largest, largest, kInfinity, kInfinity};
  };
  const auto integer = [](Real lowest, Real largest) {
    return Format{0, 0, lowest, largest, 0, 0};
  };
  switch (type) {
    case WIDEN_F64: return ieee(53, -1022, DBL_MAX);
    case WIDEN_F32: return ieee(24, -126, FLT_MAX);
    case WIDEN_F16: return ieee(11, -14, 65504);
    case WIDEN_BF16: return ieee(8, -126, 0x1.FEp127);
    case WIDEN_TF32: return ieee(11, -126, 0x1.FFCp127);
    case WIDEN_E4M3: return {4, -6, -448, 448, 448, NAN};
    case WIDEN_E5M2: return {3, -14, -57344, 57344, 57344, kInfinity};
    case WIDEN_I8: return integer(-128, 127);
    case WIDEN_U8: return integer(0, 255);
    case WIDEN_I16: return integer(-32768, 32767);
    case WIDEN_I32: return integer(INT32_MIN, INT32_MAX);
    default: return integer(INT64_MIN, INT64_MAX);
  }
}

// The exponent of the distance from `value` to the next one up.
int spacing_exponent(const Format &format, Real value) {
  if (format.digits == 0) return 0;
  return std::max(value == 0 ? INT32_MIN : std::ilogb(value), format.least_exponent) + 1 -
         format.digits;
}

template <typename Stored>
Stored read(const void *element) {
  Stored stored;
  memcpy(&stored, element, sizeof(stored));
  return stored;
}

Real small_float(const Format &format, int bits, unsigned code) {
  const unsigned sign = 1U << (bits - 1);
  const unsigned one = 1U << (format.digits - 1);
  const int field = static_cast<int>(code % sign / one);
  Real magnitude = std::ldexp(static_cast<double>(code % one + (field > 0 ? one : 0)),
                              format.least_exponent + std::max(field, 1) - format.digits);
  if (magnitude > format.largest) magnitude = code % one == 0 ? kInfinity : NAN;
  return code >= sign ? -magnitude : magnitude;
}

}  // namespace

Real nearest(widen_type type, Real value) {
  const Format format = format_of(type);
  if (format.digits == 0) {
    // Adding +0 turns -0 into +0.
    return std::isnan(value) ? 0 : std::clamp(std::rint(value), format.lowest, format.largest) + 0;
  }
  if (std::isnan(value)) return value;
  if (std::isinf(value)) return std::copysign(format.on_infinity, value);
  const int exponent = spacing_exponent(format, value);
  const Real rounded = std::ldexp(std::rint(std::ldexp(value, -exponent)), exponent);
  return std::abs(rounded) > format.largest ? std::copysign(format.on_overflow, value) : rounded;
}

Real value_of(widen_type type, const void *element) {
  switch (type) {
    case WIDEN_F64: return read<double>(element);
    case WIDEN_F32:
    case WIDEN_TF32: return read<float>(element);
    case WIDEN_F16:
    case WIDEN_BF16: return small_float(format_of(type), 16, read<uint16_t>(element));
    case WIDEN_E4M3:
    case WIDEN_E5M2: return small_float(format_of(type), 8, read<uint8_t>(element));
    case WIDEN_I8: return read<int8_t>(element);
    case WIDEN_U8: return read<uint8_t>(element);
    case WIDEN_I16: return read<int16_t>(element);
    case WIDEN_I32: return read<int32_t>(element);
    default: return read<int64_t>(element);
  }
}

std::vector<double> midpoints(widen_type type) {
  const Format format = format_of(type);
  std::vector<double> points;
  for (double value = 0; value <= std::max(format.largest, -format.lowest);) {
    const double spacing = std::ldexp(1, spacing_exponent(format, value));
    points.push_back(value + spacing / 2);
    value += spacing;
  }
  return points;
}

}  // namespace widen::test
