// Dot products of bytes. Each target has an instruction of its own for them, so like the fused
// multiply-add they are opaque calls, which it lowers.
#pragma once

namespace widen {

// How a target multiplies a word of four codes by a word of four signed bytes.
struct ByteDot {
  bool unsigned_codes;
  // That go to one sum: all 4 to an i32, or 2 or 1 to each of several i16.
  int products;
  bool has_matrices = false;  // it can also take 2 x 8 bytes by 8 x 2, which is twice as fast
};

// (sums, codes, bytes): the sums plus their products. They may wrap on their way, but must end
// within range. The sums are an i32, or a u32 or u64 that holds those i16.
inline constexpr const char *kByteDotName = "widen_byte_dot";
// (sums, factor): the total of such i16 sums, times a factor of up to 16 bits, as an i32.
inline constexpr const char *kWideTotalName = "widen_wide_total";
// (sums, x, y), whose vectors are matrices: lane 2 i + j of the sums gains the products of the i-th
// eight bytes of x and the j-th eight of y.
inline constexpr const char *kMatrixDotName = "widen_matrix_dot";

// Codes of eight bits could saturate a sum of two products. These take them, and add to an i32.
// (sums, x, y): the products of signed bytes, of which none in y is -128.
inline constexpr const char *kSignedDotName = "widen_signed_dot";
// (sums, a, b, c, d), whose words are two i16 each: (a + d) (b + c) for both.
inline constexpr const char *kCrossedDotName = "widen_crossed_dot";

}  // namespace widen
