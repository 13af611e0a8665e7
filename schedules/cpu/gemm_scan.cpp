#include "schedules/cpu/gemm.h"
#include "schedules/cpu/lowering.h"

namespace widen {

using namespace Halide;

void schedule_scan(const Parameter &in, const Machine &machine, Func out) {
  const int lanes = machine.vector_bytes / 2;
  const Var lane("lane");
  const RDom r(0, (extent_of(in, 0) - 1) / lanes + 1, 0, extent_of(in, 1), "place");
  const Expr x = r.x * lanes + lane;
  // Doubling drops the sign, and less one, a zero wraps to the greatest key.
  const Expr key = masked(x < extent_of(in, 0), GemmInputs::read(in, {x, r.y})) * 2 - 1;
  Func least_in_lane("least_in_lane");
  least_in_lane(lane) = UInt(16).max();
  least_in_lane(lane) = min(least_in_lane(lane), key);

  const RDom each(0, lanes, "lanes");
  Func least("least");
  least() = UInt(16).max();
  least() = min(least(), least_in_lane(each));
  out() = min((cast<int32_t>(least()) + 1) >> 8, kNoExponent);

  least.compute_root().update().atomic().vectorize(each);
  least_in_lane.compute_root().vectorize(lane);
  least_in_lane.update().reorder(lane, r.x, r.y).vectorize(lane).specialize(stride_of(in, 0) == 1);
}

}  // namespace widen
