#include "schedules/gpu/groups.h"

namespace widen::gpu {

using namespace Halide;

static Expr offset_in_group(Kernel &kernel, int tensor, const Expr &unit, int size,
                            const Expr &at) {
  return kernel.offset(tensor, kernel.unit(unit, 0) * size + kernel.index(at),
                       kernel.unit(unit, 1));
}

Groups groups_of(Kernel &kernel, int tensor, widen_type type) {
  return {kernel.conversions(), type, [&](const Expr &k, const Expr &unit) {
            return Kernel::load(tensor, storage_type(type),
                                offset_in_group(kernel, tensor, unit, kGroupLength, k),
                                kernel.has_unit(unit));
          }};
}

Expr store_in_group(Kernel &kernel, int tensor, int size, int at, const Expr &value) {
  return Kernel::store(tensor, offset_in_group(kernel, tensor, kernel.thread, size, at), value,
                       kernel.has_unit(kernel.thread));
}

std::pair<int, int> schedule_groups(Kernel &kernel, Groups &groups, const Expr &stores) {
  kernel.is_strict = true;
  kernel.define_work(stores);
  for (Func each : {groups.values, groups.q})
    each.compute_at(kernel.thread_level()).unroll(groups.k);
  groups.others.push_back(groups.largest);
  for (Func each : groups.others) {
    each.compute_at(kernel.thread_level());
    if (each.has_update_definition()) each.update().unroll(groups.each);
  }
  return {kThreads, 0};
}

}  // namespace widen::gpu
