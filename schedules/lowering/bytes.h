// Operations on the bytes of 32-bit lanes. Halide's simplifier would break their patterns up, so
// each is an opaque call until lower_bytes. Vectorize the lanes.
#pragma once

#include "Halide.h"
#include "schedules/lowering/byte_dot.h"

namespace widen {

// The sums that a lane keeps while it multiplies bytes. They may wrap on their way, but the caller
// sees to it that they end within range.
//   kPairsOfI16: an i16 for each half of the words
//   kSingleI16: an i16 for each byte of the words
//   otherwise: one i32
inline Halide::Type byte_sums_type(ByteDot dot) {
  return Halide::UInt(dot == ByteDot::kSingleI16 ? 64 : 32);
}
// The sums, plus the products of the bytes of two words. Those of q are signed.
Halide::Expr add_byte_products(ByteDot dot, const Halide::Expr &sums, const Halide::Expr &codes,
                               const Halide::Expr &q);
// Their total times a factor of up to 16 bits, as an i32.
Halide::Expr byte_total(ByteDot dot, const Halide::Expr &sums, const Halide::Expr &factor);

// A buffer of bytes whose first axis is far apart, and whose second is dense.
struct ByteColumns {
  Halide::Parameter buffer;
  Halide::Expr stride, last;  // columns past the last repeat it
};

// A word of column first + lane: the place-th in the 16 bytes from byte `at`, which must all exist.
// Unroll until `place` is constant. Those words share their loads.
Halide::Expr turned_word(const ByteColumns &columns, const Halide::Expr &first,
                         const Halide::Expr &lane, const Halide::Expr &at,
                         const Halide::Expr &place, int bytes = 4);

// `value`, and meanwhile a prefetch of the byte at an i64 offset, which may lie outside the buffer.
Halide::Expr prefetching_byte(const Halide::Expr &value, const Halide::Parameter &buffer,
                              const Halide::Expr &offset);

// Lowers these, and the look-up of generators/formats/blocks.h.
void lower_bytes(Halide::Pipeline &pipeline);

}  // namespace widen
