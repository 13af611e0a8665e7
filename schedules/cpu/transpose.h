#pragma once

#include "Halide.h"

namespace widen {

// `square` is (lane, line, outer coordinates...), with `lanes` of both. The result has lane and
// line exchanged. It is computed in registers at `level`, where only one square may be needed.
Halide::Func transpose_square(const Halide::Func &square, int lanes,
                              const Halide::LoopLevel &level);

// Computes one square at `level`, a vector for each line.
void schedule_square(Halide::Func square, int width, int lines, const Halide::LoopLevel &level);

}  // namespace widen
