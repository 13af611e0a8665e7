// Operations on the bytes of 32-bit lanes. Halide's simplifier would break their patterns up, so
// each is an opaque call until lower_bytes. Vectorize the lanes.
#pragma once

#include <vector>

#include "Halide.h"
#include "schedules/lowering/byte_dot.h"

namespace widen {

// factor x (start + the products of the bytes of each word of codes with those of its word of q),
// as an i32. q is signed. With the two kinds that add in 16 bits, the caller sees to it that these
// fit:
//   kPairsOfI16: the sum over each half of the words, which begins from that half of `start`
//   kSingleI16: the sum over each byte of the words
Halide::Expr byte_products(ByteDot dot, const std::vector<Halide::Expr> &codes,
                           const std::vector<Halide::Expr> &q, const Halide::Expr &start,
                           const Halide::Expr &factor);

// A buffer of bytes whose first axis is far apart, and whose second is dense.
struct ByteColumns {
  Halide::Parameter buffer;
  Halide::Expr stride, last;  // columns past the last repeat it
};

// A word of column first + lane: the place-th of the four from byte `at`, which must all exist.
// Unroll until `place` is constant. Those four share their loads.
Halide::Expr turned_word(const ByteColumns &columns, const Halide::Expr &first,
                         const Halide::Expr &lane, const Halide::Expr &at,
                         const Halide::Expr &place);

// `value`, and meanwhile a prefetch of the byte at an i64 offset, which may lie outside the buffer.
Halide::Expr prefetching_byte(const Halide::Expr &value, const Halide::Parameter &buffer,
                              const Halide::Expr &offset);

// Lowers these, and the look-up of generators/formats/blocks.h.
void lower_bytes(Halide::Pipeline &pipeline);

}  // namespace widen
