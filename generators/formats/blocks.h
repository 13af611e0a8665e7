// The block formats' decoders, as Halide expressions.
#pragma once

#include <array>
#include <functional>

#include "generators/formats/conversions.h"
#include "runtime/tables/block_formats.h"

namespace widen {

// One record. An index counts its weights, and a group its groups.
struct Record {
  const BlockFormat &format;
  Conversions conversions;
  // The u32 of one, two or four bytes. They are the loose ones, or lie within one word.
  std::function<Halide::Expr(const Halide::Expr &at, int bytes)> read;

  // Codes plus the format's zero point, one in each byte of a u32. `count` is 1, or 4 if the index
  // is a multiple of that.
  Halide::Expr unsigned_codes(const Halide::Expr &index, int count) const;
  // Four codes as signed bytes.
  Halide::Expr signed_codes(const Halide::Expr &index) const;
  Halide::Expr scale(const Halide::Expr &group) const;
  // These are undefined in a format that lacks them. The factors are i32.
  Halide::Expr offset(const Halide::Expr &group) const;
  Halide::Expr factor(const Halide::Expr &index) const;
  Halide::Expr offset_factor(const Halide::Expr &index) const;
  // The offset times that factor, if it has one.
  Halide::Expr whole_offset(const Halide::Expr &index) const;
  // As f32.
  Halide::Expr weight(const Halide::Expr &index) const;
};

// The u32 that some bytes make, given each of them.
Halide::Expr joined_bytes(int count, const std::function<Halide::Expr(int)> &byte);

// scale x code + offset, of which only the sum rounds.
Halide::Expr decoded_weight(const BlockFormat &format, const Halide::Expr &unsigned_code,
                            const Halide::Expr &scale, const Halide::Expr &factor,
                            const Halide::Expr &offset);

// An opaque call of (word, a table of four words): each byte, which is below 16, becomes that byte
// of the table.
inline constexpr const char *kLookUpName = "widen_look_up";
using CodeTable = std::array<uint32_t, 4>;
CodeTable table_of(const Halide::Internal::Call *look_up);

}  // namespace widen
