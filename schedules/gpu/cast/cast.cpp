#include "generators/algorithms/cast/algorithm.h"
#include "schedules/gpu/elements.h"

namespace widen::gpu {

using namespace Halide;

std::pair<int, int> schedule_cast(Kernel &kernel, int variant, const Tuning & /*tuning*/) {
  kernel.is_strict = true;
  const Spec &spec = kernel.spec;
  if (has_block_format(spec)) return schedule_block_cast(kernel);
  const auto result = [&](const Expr &in, const Expr &x, const Expr &y, const Expr &exists) {
    if (spec.gate == 0) return cast_element(spec, variant, kernel.conversions(), in, {}, {});
    const Expr gate = kernel.load_optional(kCastGate, storage_type(spec.gate),
                                           kernel.offset(kCastGate, x, y), exists);
    return cast_element(spec, variant, kernel.conversions(), in, kernel.has_tensor(kCastGate),
                        gate);
  };
  return schedule_elementwise(kernel, result);
}

}  // namespace widen::gpu
