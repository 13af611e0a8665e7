// Vector operations that Halide's expressions cannot state, or state only in ways that compile
// badly. Each is an opaque call until lower_intrinsics, so the schedule must vectorize it as its
// comment says.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "Halide.h"

namespace widen {

// The member-th `type` in a 32-bit word. Vectorize `member` whole, and innermost.
Halide::Expr word_member(const Halide::Expr &word, const Halide::Expr &member, Halide::Type type);

// The 32-bit word of these members, the first one lowest.
Halide::Expr word_of(const std::vector<Halide::Expr> &members);

// Given line(i, ...), the i-th word of that line. `line` must be a stored Func that fills one
// vector. Vectorize i from 0.
Halide::Expr line_as_words(const Halide::Expr &element);

// Cuts two vectors into runs of `width` lanes, and interleaves their even runs if `side` is 0, and
// else their odd ones. Vectorize the lanes, and unroll until `side` is constant.
Halide::Expr butterfly(const Halide::Expr &first, const Halide::Expr &second, int width,
                       const Halide::Expr &side);

// `value`, and meanwhile a prefetch of the element that `probe` would load from an input. `probe`
// must not depend on the lane. If it has simplified to no load, nothing is fetched.
Halide::Expr prefetching(const Halide::Expr &value, const Halide::Expr &probe);

// For lowering opaque calls by name. A Lowering gets the call's type, and its lowered arguments.
using Arguments = std::vector<Halide::Expr>;
using Lowering = Halide::Expr (*)(Halide::Type, const Arguments &);
void lower_calls(Halide::Pipeline &pipeline, std::map<std::string, Lowering> lowerings);
// An argument that does not depend on the lane.
Halide::Expr scalar_in(const Halide::Expr &value);

// Lowers these. Add it after the passes that look for them.
void lower_intrinsics(Halide::Pipeline &pipeline);

}  // namespace widen
