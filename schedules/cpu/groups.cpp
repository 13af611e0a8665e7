#include "schedules/cpu/groups.h"

namespace widen {

using namespace Halide;

void schedule_groups(Groups &groups, const LoopLevel &level) {
  std::vector<Func> stages = {groups.values, groups.largest, groups.q, groups.step};
  stages.insert(stages.end(), groups.others.begin(), groups.others.end());
  for (Func &stage : stages) {
    stage.compute_at(level).store_in(MemoryType::Stack);
    stage.bound_extent(groups.group, 1).bound_extent(groups.row, 1);
    if (stage.dimensions() == 3) stage.bound(groups.k, 0, kGroupLength).vectorize(groups.k);
    if (stage.has_update_definition()) stage.update().atomic().vectorize(groups.each);
  }
}

}  // namespace widen
