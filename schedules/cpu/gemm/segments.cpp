#include "schedules/cpu/gemm/segments.h"

#include <algorithm>

namespace widen {

using namespace Halide;

namespace {

int largest_raised_code(const BlockFormat &format) {
  if (format.table == nullptr) return (1 << (format.low.bits + format.high.bits)) - 1;
  return *std::max_element(format.table, format.table + 16) + format.centre;
}

// The most steps whose sums are sure to fit, for codes up to this magnitude.
int longest_segment(ByteDot dot, int magnitude) {
  const int in_16_bits = dot == ByteDot::kPairsOfI16 ? 2 : dot == ByteDot::kSingleI16 ? 1 : 0;
  int steps = kGroupSteps;
  while (steps * in_16_bits * magnitude * 127 > INT16_MAX) steps /= 2;
  return steps;
}

Expr each_byte(uint32_t byte) {
  return Internal::make_const(UInt(32), byte * 0x01010101U);
}

}  // namespace

Segments::Segments(const BlockFormat &format, ByteDot instruction)
    : dot(instruction), words(format.has_offset() ? kSumWord + 1 : kSumWord) {
  const auto add = [&](int shift, int bits, int centre, int largest) {
    int steps = longest_segment(dot, std::max(centre, largest - centre));
    if (format.scales == Scales::kBytePerSixteen) steps = std::min(steps, kGroupSteps / 2);
    for (int first = 0; first < kGroupSteps; first += steps) {
      const bool has_start = centre != 0 && takes_unsigned_codes(dot);
      all.push_back({first, steps, shift, bits, centre, has_start ? words++ : 0});
    }
  };
  const int largest = largest_raised_code(format);
  if (dot != ByteDot::kPairsOfI16 || 2 * largest * 127 <= INT16_MAX) {
    add(0, 8, format.centre, largest);
    return;
  }
  // pmaddubsw would saturate, so it takes each half of a code on its own.
  add(0, 4, format.centre % 16, 15);
  add(4, 4, format.centre / 16, 15);
}

Expr Segments::operand(const Segment &segment, const Expr &raised) const {
  if (segment.bits < 8) return raised >> segment.shift & each_byte((1 << segment.bits) - 1);
  if (takes_unsigned_codes(dot) || segment.centre == 0) return raised;
  // No byte carries into the next.
  return (raised + each_byte(128 - segment.centre)) ^ each_byte(128);
}

Expr Segments::start(const Segment &segment, const std::vector<Expr> &sums) const {
  const auto lost = [&](const Expr &sum) { return reinterpret<uint32_t>(sum * -segment.centre); };
  if (dot != ByteDot::kPairsOfI16) return lost(sums[0] + sums[1] + sums[2] + sums[3]);
  return (lost(sums[0] + sums[1]) & 0xFFFF) | lost(sums[2] + sums[3]) << 16;
}

}  // namespace widen
