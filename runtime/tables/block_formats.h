// Where the fields of a block format's record lie. docs/formats.md gives their meaning.
#pragma once

#include <array>

#include "runtime/tables/types.h"

namespace widen {

// The consecutive k that share a scale.
inline constexpr int kGroupLength = 32;

// `bits` of each of a record's values. From byte `at`, `run` bytes give that many values from their
// lowest bits, then as many from the next bits, and so on. The next run of bytes follows.
struct Plane {
  int at = 0, run = 1, bits = 0;

  template <typename Index>
  Index byte_of(const Index &index) const {
    return at + index / (run * 8 / bits) * run + index % run;
  }
  template <typename Index>
  Index shift_of(const Index &index) const {
    return index / run % (8 / bits) * bits;
  }
};

enum class Scales {
  kHalf,           // an f16
  kHalfAndOffset,  // two
  kSixBitPairs,    // two f16, and a factor of each for every group
  kSixBit,         // an f16, and a factor for every group
  kPowerOfTwo,     // an exponent byte
  // These have a factor of the codes for every half of a group.
  kBytePerSixteen,     // an f16
  kSixBitPerSixteen,   // likewise
  kNibblesPerSixteen,  // two f16; the offset has such factors too, which follow in their plane
};

inline constexpr int8_t kNonLinearCodes[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};
inline constexpr int8_t kDoubledE2m1[16] = {0, 1,  2,  3,  4,  6,  8,  12,
                                            0, -1, -2, -3, -4, -6, -8, -12};

struct BlockFormat {
  widen_type type;
  Plane low;  // of q; eight bits are a signed byte
  Plane high = {};
  // A code plus this is its unsigned code. Without a table or a sign, that is q.
  int zero_point = 0;
  const int8_t *table = nullptr;  // from q to the code
  Scales scales = Scales::kHalf;
  int scale_at = 0;
  Plane factors = {}, high_factors = {};
  bool is_written = false;  // by a cast

  constexpr bool has_offset() const {
    return scales == Scales::kHalfAndOffset || scales == Scales::kSixBitPairs ||
           has_offset_factors();
  }
  constexpr bool has_factors() const { return scales >= Scales::kBytePerSixteen; }
  constexpr bool has_offset_factors() const { return scales == Scales::kNibblesPerSixteen; }
  // A record is 32-bit words, and up to two loose bytes at one end, which are its scale.
  constexpr int words() const { return info(type).bytes() / 4; }
  constexpr int loose_bytes() const { return info(type).bytes() % 4; }
  constexpr int words_at() const { return scale_at == 0 ? loose_bytes() : 0; }
};

inline constexpr BlockFormat kBlockFormats[] = {
    {.type = WIDEN_Q8_0, .low = {2, 32, 8}, .zero_point = 128, .is_written = true},
    {.type = WIDEN_Q4_0, .low = {2, 16, 4}, .zero_point = 8, .is_written = true},
    {.type = WIDEN_Q4_1, .low = {4, 16, 4}, .scales = Scales::kHalfAndOffset},
    {.type = WIDEN_Q5_0, .low = {6, 16, 4}, .high = {2, 1, 1}, .zero_point = 16},
    {.type = WIDEN_Q5_1, .low = {8, 16, 4}, .high = {4, 1, 1}, .scales = Scales::kHalfAndOffset},
    {.type = WIDEN_Q4_K, .low = {16, 32, 4}, .scales = Scales::kSixBitPairs},
    {.type = WIDEN_Q5_K, .low = {48, 32, 4}, .high = {16, 32, 1}, .scales = Scales::kSixBitPairs},
    {.type = WIDEN_Q6_K,
     .low = {0, 64, 4},
     .high = {128, 32, 2},
     .zero_point = 32,
     .scales = Scales::kBytePerSixteen,
     .scale_at = 208,
     .factors = {192, 1, 8}},
    {.type = WIDEN_IQ4_NL, .low = {2, 16, 4}, .zero_point = 128, .table = kNonLinearCodes},
    {.type = WIDEN_IQ4_XS,
     .low = {8, 16, 4},
     .zero_point = 128,
     .table = kNonLinearCodes,
     .scales = Scales::kSixBit,
     .factors = {4, 1, 4},
     .high_factors = {2, 1, 2}},
    {.type = WIDEN_MXFP4,
     .low = {1, 16, 4},
     .zero_point = 12,
     .table = kDoubledE2m1,
     .scales = Scales::kPowerOfTwo},
    {.type = WIDEN_Q2_K,
     .low = {16, 32, 2},
     .scales = Scales::kNibblesPerSixteen,
     .scale_at = 80,
     .factors = {0, 16, 4}},
    {.type = WIDEN_Q3_K,
     .low = {32, 32, 2},
     .high = {0, 32, 1},
     .zero_point = 4,
     .scales = Scales::kSixBitPerSixteen,
     .scale_at = 108,
     .factors = {96, 8, 4},
     .high_factors = {104, 4, 2}},
};

inline constexpr auto kFormatOfType = [] {
  std::array<const BlockFormat *, 1 + kTypeCount> rows{};
  for (const BlockFormat &format : kBlockFormats) rows[format.type] = &format;
  return rows;
}();

constexpr const BlockFormat &block_format(widen_type type) {
  return *kFormatOfType[type];
}

// The f16 that a cast writes for any scale that is NaN.
inline constexpr int kNanScale = 0x7E00;

// Packed weights of a block format have panels this wide, on every target.
inline constexpr int kBlockPanelColumns = 16;

}  // namespace widen
