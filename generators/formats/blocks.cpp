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
  if (plane.run > 1) {
    // Groups that share a half of the bytes share the first shift, and know the second.
    const Expr shift = plane.shift_of(index);
    const Expr half = record.read(plane.byte_of(index), count) >> cast<uint32_t>(shift / 4 * 4);
    return (half >> cast<uint32_t>(shift % 4) & in_each_byte(count, (1 << plane.bits) - 1))
           << record.format.low.bits;
  }
  // One word has a bit for each weight. The factor moves four of them to four bytes.
  const Expr bits = record.read(plane.at, 4) >> cast<uint32_t>(index) & ((1 << count) - 1);
  return bits * 0x02040810 & in_each_byte(count, 0x10);
}

Expr half_at(const Record &record, int at) {
  return record.conversions.widen(WIDEN_F16, cast<uint16_t>(record.read(at, 2)), Float(32));
}

Expr look_up(const Expr &indices, const BlockFormat &format, int zero_point) {
  std::vector<Expr> arguments = {indices};
  for (const int8_t *four = format.table; four < format.table + 16; four += 4) {
    arguments.push_back(
        joined_bytes(4, [&](int at) { return Expr((four[at] + zero_point) & 0xFF); }));
  }
  return Internal::Call::make(UInt(32), kLookUpName, arguments, Internal::Call::PureExtern);
}

// Factors are put together four at a time, in the bytes of a word. This picks one, as an i32.
Expr byte_of(const Expr &word, const Expr &index) {
  return cast<int32_t>(word >> cast<uint32_t>(index % 4 * 8) & 0xFF);
}

// The factor of a group's scale if `side` is 0, and of its offset if it is 1.
Expr six_bits(const Record &record, const Expr &group, int side) {
  const Expr first = record.read(4 + 4 * side, 4);
  const Expr low = record.read(12, 4) >> 4 * side & in_each_byte(4, 15);
  const Expr four =
      select(group < 4, first & in_each_byte(4, 63), low | (first >> 2 & in_each_byte(4, 48)));
  return cast<float>(byte_of(four, group));
}

Expr signed_six_bits(const Record &record, const Expr &index) {
  const BlockFormat &format = record.format;
  const bool by_fours = format.factors.run > 1;
  const auto bits = [&](const Plane &plane) {
    if (by_fours) return field(record, plane, index / 4 * 4, 4);
    // The eight values lie side by side.
    return record.read(plane.at, plane.bits) >> cast<uint32_t>(index * plane.bits) &
           ((1 << plane.bits) - 1);
  };
  return byte_of(bits(format.factors) | bits(format.high_factors) << 4, by_fours ? index : 0) - 32;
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
  return look_up(low, format, format.zero_point) & in_each_byte(count, 0xFF);
}

Expr Record::signed_codes(const Expr &index) const {
  if (format.table != nullptr) return look_up(field(*this, format.low, index, 4), format, 0);
  if (format.zero_point == 0) return unsigned_codes(index, 4);
  // No byte carries into the next.
  return (unsigned_codes(index, 4) + in_each_byte(4, 128 - format.zero_point)) ^
         in_each_byte(4, 128);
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
      return strict_float(negated(half_at(*this, 2)) * six_bits(*this, group, 1));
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

CodeTable table_of(const Internal::Call *look_up) {
  CodeTable table{};
  for (size_t at = 0; at < table.size(); ++at)
    table[at] = Internal::as_const_uint(look_up->args[1 + at]).value();
  return table;
}

Expr decoded_weight(const BlockFormat &format, const Expr &unsigned_code, const Expr &scale,
                    const Expr &factor, const Expr &offset) {
  const Expr step = factor.defined() ? scale * cast<float>(factor) : scale;
  const Expr product = step * cast<float>(cast<int32_t>(unsigned_code) - format.zero_point);
  return strict_float(offset.defined() ? product + offset : product);
}

}  // namespace widen
