#include "schedules/cpu/cast/cast.h"

#include <algorithm>

namespace widen {

void schedule_cast(Halide::Func out, const Spec &spec, const Machine &machine, bool threaded) {
  // Most conversions pass through 32 bits. Two such vectors fill one of a narrow type.
  const int narrowest = std::min(info(spec.in).bytes(), info(spec.out).bytes());
  const int widest = std::max(info(spec.in).bytes(), info(spec.out).bytes());
  int lanes = machine.vector_bytes / (narrowest <= 2 && widest <= 4 ? 2 : 4);
  // An activation is one long chain of steps, so four vectors go through it side by side.
  if (spec.activation > WIDEN_ACTIVATION_RELU) lanes = machine.vector_bytes;
  const Halide::Var column = out.args()[0];
  const Halide::Var row = out.args()[1];
  out.vectorize(column, lanes, Halide::TailStrategy::GuardWithIf);
  if (threaded) out.parallel(row);
}

}  // namespace widen
