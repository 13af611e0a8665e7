#include "schedules/cpu/transpose.h"

namespace widen {

using namespace Halide;

// Halide's own many-way interleave is slow. Here each round takes the even lanes of all lines, and
// then the odd ones, which is one shuffle for each line. log2(lanes) rounds make a transpose.
Func transposed(const Func &square, int lanes, const LoopLevel &level) {
  const std::vector<Var> at = square.args();
  const std::vector<Var> flat_at(at.begin() + 1, at.end());
  const Var &index = flat_at[0];
  const auto element = [&](const Func &func, std::vector<Expr> inner) {
    inner.insert(inner.end(), at.begin() + 2, at.end());
    return func(inner);
  };

  const int half = lanes * lanes / 2;
  Func round(square.name() + "_flat");
  round(flat_at) = element(square, {index % lanes, index / lanes});
  for (int width = 1; width < lanes; width *= 2) {
    round.compute_at(level).store_in(MemoryType::Stack).bound(index, 0, 2 * half);
    for (size_t outer = 2; outer < at.size(); ++outer) round.bound_extent(at[outer], 1);
    round.vectorize(index, lanes).unroll(index);
    Func next(square.name() + "_unzipped");
    next(flat_at) = element(round, {2 * (index % half) + index / half});
    round = next;
  }
  Func result(square.name() + "_transposed");
  result(at) = element(round, {at[0] + at[1] * lanes});
  return result;
}

void schedule_square(Func square, int width, int lines, const LoopLevel &level) {
  const std::vector<Var> at = square.args();
  square.compute_at(level)
      .store_in(MemoryType::Stack)
      .bound(at[0], 0, width)
      .bound(at[1], 0, lines);
  for (size_t outer = 2; outer < at.size(); ++outer) square.bound_extent(at[outer], 1);
  square.vectorize(at[0]);
}

}  // namespace widen
