// Vector operations that Halide's expressions cannot state, or state only in ways that compile
// badly. Each is an opaque call until lower_intrinsics, so the schedule must vectorize it as its
// comment says.
#pragma once

#include <vector>

#include "Halide.h"
#include "schedules/lowering/cache.h"

namespace widen {

// The member-th `type` in a word. Vectorize `member` whole, and innermost.
Halide::Expr word_member(const Halide::Expr &word, const Halide::Expr &member, Halide::Type type);

// The word of these members, the first one lowest.
Halide::Expr word_of(const std::vector<Halide::Expr> &members);

// Given line(i, ...), the i-th word of that line, of `bits`. `line` must be a stored Func that
// fills one vector. Vectorize i from 0.
Halide::Expr line_as_words(const Halide::Expr &element, int bits = 32);

// Cuts two vectors into runs of `width` lanes, and interleaves their even runs if `side` is 0, and
// else their odd ones. Vectorize the lanes, and unroll until `side` is constant.
Halide::Expr butterfly(const Halide::Expr &first, const Halide::Expr &second, int width,
                       const Halide::Expr &side);

// Two values that no lane changes, by turns. A select would make Halide split the vectors in two.
Halide::Expr alternating(const Halide::Expr &even, const Halide::Expr &odd,
                         const Halide::Expr &lane);

// A buffer of bytes whose first axis is far apart, and whose second is dense.
struct ByteColumns {
  Halide::Parameter buffer;
  Halide::Expr stride, last;  // columns past the last repeat it
};
// A word of column first + lane: the place-th in the 16 bytes from byte `at`, which must all exist.
// Unroll until `place` is constant. Those words share their loads.
Halide::Expr transposed_word(const ByteColumns &columns, const Halide::Expr &first,
                             const Halide::Expr &lane, const Halide::Expr &at,
                             const Halide::Expr &place, int bytes = 4);

// `value`, and meanwhile a prefetch of the element that `probe` would load from an input. `probe`
// must not depend on the lane. If it has simplified to no load, nothing is fetched.
Halide::Expr prefetching(const Halide::Expr &value, const Halide::Expr &probe);
// The same for the byte at an i64 offset, which may lie outside the buffer.
Halide::Expr prefetching_byte(const Halide::Expr &value, const Halide::Parameter &buffer,
                              const Halide::Expr &offset, Cache into = Cache::kL2);

// Lowers these. Add it after the passes that look for them.
void lower_intrinsics(Halide::Pipeline &pipeline);

// For lowered code: a constant that every lane has; and the same bits in lanes of another type.
int constant_in(const Halide::Expr &value);
Halide::Expr as_lanes_of(Halide::Type element, const Halide::Expr &value);

}  // namespace widen
