#include "schedules/cpu/gemm/gemm.h"
#include "schedules/lowering/cpu.h"

namespace widen {

using namespace Halide;

void schedule_scan(const Parameter &in, const Machine &machine, Func out) {
  const int lanes = machine.vector_bytes / 2;
  const Var lane("lane");
  const RDom r(0, (extent_of(in, 0) - 1) / lanes + 1, 0, extent_of(in, 1), "place");
  const Expr x = r.x * lanes + lane;
  const Expr key = exponent_key(masked(x < extent_of(in, 0), GemmInputs::read(in, {x, r.y})));
  Func least_in_lane("least_in_lane");
  least_in_lane(lane) = UInt(16).max();
  least_in_lane(lane) = min(least_in_lane(lane), key);

  const RDom each(0, lanes, "lanes");
  Func least("least");
  least() = UInt(16).max();
  least() = min(least(), least_in_lane(each));
  out() = exponent_of_key(least());

  least.compute_root().update().atomic().vectorize(each);
  least_in_lane.compute_root().vectorize(lane);
  least_in_lane.update().reorder(lane, r.x, r.y).vectorize(lane).specialize(stride_of(in, 0) == 1);
}

}  // namespace widen
