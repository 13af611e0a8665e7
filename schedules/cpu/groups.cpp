#include "schedules/cpu/groups.h"

namespace widen {

using namespace Halide;

void schedule_groups(Groups &groups, const LoopLevel &level, int count) {
  std::vector<Func> stages = {groups.values, groups.largest, groups.q, groups.step};
  stages.insert(stages.end(), groups.others.begin(), groups.others.end());
  for (Func stage : stages) {
    if (stage.has_update_definition()) {
      // In a register, and so with no loop that clears it.
      stage.compute_at(stage.in(), groups.group).update().atomic().vectorize(groups.each);
      stage = stage.in();
    }
    stage.compute_at(level).store_in(MemoryType::Stack);
    stage.bound_storage(groups.group, count).bound_extent(groups.row, 1);
    if (stage.dimensions() == 3) stage.bound(groups.k, 0, kGroupLength).vectorize(groups.k);
  }
}

}  // namespace widen
