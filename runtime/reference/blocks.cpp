#include "runtime/reference/blocks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/reference/convert.h"

namespace widen::reference {
namespace {

int field(const uint8_t *record, const Plane &plane, int index) {
  if (plane.bits == 0) return 0;
  return record[plane.byte_of(index)] >> plane.shift_of(index) & ((1 << plane.bits) - 1);
}

int fields(const uint8_t *record, const Plane &low, const Plane &high, int index) {
  return field(record, low, index) | field(record, high, index) << low.bits;
}

float half_at(const uint8_t *at) {
  return static_cast<float>(load_double(WIDEN_F16, at));
}

// The factor of a group's scale if `side` is 0, and of its offset if it is 1.
float six_bits(const uint8_t *record, int group, int side) {
  const int first = record[4 + 4 * side + group % 4];
  const int low = record[12 + group % 4] >> 4 * side & 15;
  return static_cast<float>(group < 4 ? first & 63 : low | first >> 6 << 4);
}

// The first value of the largest magnitude. NaN wins.
float farthest(const float *values) {
  return *std::max_element(values, values + kGroupLength, [](float first, float second) {
    return !std::isnan(first) && !(std::fabs(first) >= std::fabs(second));
  });
}

}  // namespace

WeightGroup::WeightGroup(widen_type type, const void *record, int64_t index) {
  const BlockFormat &format = block_format(type);
  const auto *bytes = static_cast<const uint8_t *>(record);
  const auto group = static_cast<int>(index % info(type).record_elements / kGroupLength);
  for (int k = 0; k < kGroupLength; ++k) {
    const int place = group * kGroupLength + k;
    const int q = fields(bytes, format.low, format.high, place);
    codes_[k] = static_cast<int8_t>(format.table != nullptr ? format.table[q]
                                    : format.low.bits == 8  ? q
                                                            : q - format.zero_point);
  }
  scale = half_at(bytes + format.scale_at);
  const auto factor = [&](int at) {
    return fields(bytes, format.factors, format.high_factors, at);
  };
  switch (format.scales) {
    case Scales::kHalf: break;
    case Scales::kHalfAndOffset: offset = half_at(bytes + 2); break;
    case Scales::kSixBitPairs:
      scale *= six_bits(bytes, group, 0);
      offset = -(half_at(bytes + 2) * six_bits(bytes, group, 1));
      break;
    case Scales::kSixBit: scale *= static_cast<float>(factor(group) - 32); break;
    case Scales::kPowerOfTwo: scale = std::ldexp(1.0F, bytes[0] - 128); break;
    case Scales::kBytePerSixteen:
      for (const int half : {0, 1}) factors_[half] = (factor(2 * group + half) ^ 128) - 128;
      break;
    case Scales::kSixBitPerSixteen:
      for (const int half : {0, 1}) factors_[half] = factor(2 * group + half) - 32;
      break;
    case Scales::kNibblesPerSixteen:
      offset = -half_at(bytes + format.scale_at + 2);
      for (const int half : {0, 1}) {
        factors_[half] = factor(2 * group + half);
        offset_factors_[half] = factor(16 + 2 * group + half);
      }
      break;
  }
}

// Only the sum rounds. In this order, a zero has the sign that the gguf package gives it.
float WeightGroup::weight(int64_t k) const {
  return scale * static_cast<float>(factors_[k / 16 % 2]) *
             static_cast<float>(codes_[k % kGroupLength]) +
         offset * static_cast<float>(offset_factor(k));
}

RoundedGroup::RoundedGroup(const float *values) {
  const float largest = std::fabs(farthest(values));
  const float inverse = std::isfinite(127 / largest) ? 127 / largest : 0;
  step = largest / 127;
  for (int k = 0; k < kGroupLength; ++k) {
    const float scaled = values[k] * inverse;
    q[k] = static_cast<int8_t>(std::isnan(scaled) ? 0 : std::nearbyint(scaled));
  }
}

void write_record(widen_type type, const float *values, void *record) {
  const Plane &plane = block_format(type).low;
  const bool is_byte = plane.bits == 8;
  const float d = is_byte ? std::fabs(farthest(values)) / 127 : farthest(values) / -8;
  const float inverse = d == 0 ? 0 : 1 / d;
  auto *bytes = static_cast<uint8_t *>(memset(record, 0, info(type).bytes()));
  store_double(WIDEN_F16, d, bytes);
  if (std::isnan(d)) store_integer(WIDEN_I16, kNanScale, bytes);
  for (int k = 0; k < kGroupLength; ++k) {
    const float scaled = values[k] * inverse;
    if (!std::isfinite(scaled)) continue;
    const float q = is_byte ? std::round(scaled) : std::min(std::trunc(scaled + 8.5F), 15.0F);
    bytes[plane.byte_of(k)] |= static_cast<uint8_t>(static_cast<int>(q)) << plane.shift_of(k);
  }
}

}  // namespace widen::reference
