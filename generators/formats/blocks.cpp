#include "generators/formats/blocks.h"

namespace widen {
namespace {

using namespace Halide;

Expr in_each_byte(int count, uint32_t byte) {
  return Internal::make_const(UInt(32), count == 4 ? byte * 0x01010101U : byte);
}

Expr field(const Record &record, const Plane &plane, const Expr &index, int count = 1) {
  const Expr bytes = record.read(plane.byte_of(index), count);
  return bytes >> cast<uint32_t>(plane.shift_of(index)) &
         in_each_byte(count, (1 << plane.bits) - 1);
}

// What a weight has above its low bits, in their place.
Expr high_bits(const Record &record, const Expr &index, int count) {
  const Plane &plane = record.format.high;
  if (plane.run > 1) return field(record, plane, index, count) << record.format.low.bits;
  // One word has a bit for each weight. The factor moves four of them to four bytes.
  const Expr bits = record.read(plane.at, 4) >> cast<uint32_t>(index) & ((1 << count) - 1);
  return bits * 0x02040810 & in_each_byte(count, 0x10);
}

Expr half_at(const Record &record, int at) {
  return record.conversions.widen(WIDEN_F16, cast<uint16_t>(record.read(at, 2)), Float(32));
}

// The factor of a group's scale if `side` is 0, and of its offset if it is 1.
Expr six_bits(const Record &record, const Expr &group, int side) {
  const Expr first = record.read(4 + 4 * side + group % 4, 1);
  const Expr low = record.read(12 + group % 4, 1) >> 4 * side & 15;
  return cast<float>(cast<int32_t>(select(group < 4, first & 63, low | first >> 6 << 4)));
}

Expr signed_six_bits(const Record &record, const Expr &index) {
  const BlockFormat &format = record.format;
  const Expr bits = field(record, format.factors, index) | field(record, format.high_factors, index)
                                                               << 4;
  return cast<int32_t>(bits) - 32;
}

Expr negated(const Expr &value) {
  return reinterpret<float>(bits_of(value) ^ Internal::make_const(UInt(32), 1U << 31));
}

}  // namespace

Expr Record::unsigned_codes(const Expr &index, int count) const {
  Expr low = field(*this, format.low, index, count);
  if (format.low.bits == 8) return low ^ in_each_byte(count, 0x80);
  if (format.high.bits != 0) return low | high_bits(*this, index, count);
  if (format.table == nullptr) return low;
  return Internal::Call::make(UInt(32), kLookUpName, {low, format.type},
                              Internal::Call::PureExtern) &
         in_each_byte(count, 0xFF);
}

Expr Record::scale(const Expr &group) const {
  switch (format.scales) {
    case Scales::kSixBitPairs: return strict_float(half_at(*this, 0) * six_bits(*this, group, 0));
    case Scales::kSixBit:
      return strict_float(half_at(*this, 0) * cast<float>(signed_six_bits(*this, group)));
    case Scales::kPowerOfTwo: {
      const Expr exponent = read(0, 1);
      return reinterpret<float>(select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23));
    }
    default: return half_at(*this, format.scale_at);
  }
}

Expr Record::offset(const Expr &group) const {
  switch (format.scales) {
    case Scales::kHalfAndOffset: return half_at(*this, 2);
    case Scales::kSixBitPairs:
      return negated(strict_float(half_at(*this, 2) * six_bits(*this, group, 1)));
    case Scales::kNibblesPerSixteen: return negated(half_at(*this, format.scale_at + 2));
    default: return {};
  }
}

Expr Record::factor(const Expr &index) const {
  switch (format.scales) {
    case Scales::kBytePerSixteen:
      return reinterpret<int32_t>(read(format.factors.byte_of(index / 16), 1) << 24) >> 24;
    case Scales::kSixBitPerSixteen: return signed_six_bits(*this, index / 16);
    case Scales::kNibblesPerSixteen: return cast<int32_t>(read(index / 16, 1) & 15);
    default: return {};
  }
}

Expr Record::offset_factor(const Expr &index) const {
  return format.has_offset_factors() ? cast<int32_t>(read(index / 16, 1) >> 4) : Expr();
}

Expr Record::whole_offset(const Expr &index) const {
  Expr shared = offset(index / kGroupLength);
  if (!format.has_offset_factors()) return shared;
  return strict_float(shared * cast<float>(offset_factor(index)));
}

Expr Record::weight(const Expr &index) const {
  return decoded_weight(format, unsigned_codes(index, 1), scale(index / kGroupLength),
                        factor(index), whole_offset(index));
}

Expr joined_bytes(int count, const std::function<Expr(int)> &byte) {
  Expr value = cast<uint32_t>(0);
  for (int at = 0; at < count; ++at) value = value | cast<uint32_t>(byte(at)) << 8 * at;
  return value;
}

const BlockFormat &looked_up(const Internal::Call *scalar_call) {
  return block_format(static_cast<widen_type>(*Internal::as_const_int(scalar_call->args[1])));
}

std::array<uint32_t, 4> unsigned_table(const BlockFormat &format) {
  std::array<uint32_t, 4> table{};
  for (int at = 0; at < 16; ++at)
    table[at / 4] |= static_cast<uint32_t>(format.table[at] + format.zero_point) << at % 4 * 8;
  return table;
}

Expr decoded_weight(const BlockFormat &format, const Expr &unsigned_code, const Expr &scale,
                    const Expr &factor, const Expr &offset) {
  const Expr step = factor.defined() ? scale * cast<float>(factor) : scale;
  const Expr product = step * cast<float>(cast<int32_t>(unsigned_code) - format.zero_point);
  return strict_float(offset.defined() ? product + offset : product);
}

}  // namespace widen
