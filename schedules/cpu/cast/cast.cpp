#include "schedules/cpu/cast/cast.h"

#include <algorithm>

namespace widen {

void schedule_cast(Halide::Func out, const Spec &spec, const Machine &machine, bool threaded) {
  // Most conversions pass through 32 bits. Two such vectors fill one of a narrow type.
  const int narrowest = std::min(info(spec.in).bytes(), info(spec.out).bytes());
  const int widest = std::max(info(spec.in).bytes(), info(spec.out).bytes());
  const int lanes = machine.vector_bytes / (narrowest <= 2 && widest <= 4 ? 2 : 4);
  const Halide::Var column = out.args()[0];
  const Halide::Var row = out.args()[1];
  out.vectorize(column, lanes, Halide::TailStrategy::GuardWithIf);
  if (threaded) out.parallel(row);
}

}  // namespace widen
