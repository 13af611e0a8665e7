#include "schedules/cpu/transpose.h"

#include "schedules/lowering/intrinsics.h"

namespace widen {

using namespace Halide;

// Halide's own many-way interleave is slow. Here each round exchanges one bit of the lane's number
// with the same bit of the line's, which is one shuffle for each line.
Func transpose_square(const Func &square, int lanes, const LoopLevel &level) {
  const std::vector<Var> at = square.args();
  const Var &line = at[1];
  Func round = square;
  for (int width = 1; width < lanes; width *= 2) {
    const auto from_line = [&](const Expr &number) {
      std::vector<Expr> place(at.begin(), at.end());
      place[1] = Internal::promise_clamped(number, 0, lanes - 1);
      return round(place);
    };
    const Expr side = line / width % 2;
    Func next(square.name() + "_round");
    next(at) = butterfly(from_line(line - side * width), from_line(line - side * width + width),
                         width, side);
    schedule_square(next, lanes, lanes, level);
    next.unroll(line);
    round = next;
  }
  return round;
}

void schedule_square(Func square, int width, int lines, const LoopLevel &level) {
  const std::vector<Var> at = square.args();
  square.compute_at(level)
      .store_in(MemoryType::Stack)
      .bound(at[0], 0, width)
      .bound(at[1], 0, lines);
  for (size_t outer = 2; outer < at.size(); ++outer) square.bound_extent(at[outer], 1);
  square.vectorize(at[0]).never_partition_all();
}

}  // namespace widen
