#include "schedules/cpu/machine.h"

#include <stdexcept>
#include <string>

namespace widen {

const std::vector<Machine> &machines() {
  static const std::vector<Machine> all = [] {
    std::vector<Machine> rows;
    for (const auto family : {x86_machines, arm_machines}) {
      for (const Machine &machine : family()) rows.push_back(machine);
    }
    return rows;
  }();
  return all;
}

Machine tuned(Machine machine, const Tuning &tuning) {
  machine.tile_rows = tuning.tile_rows;
  machine.tile_vectors = tuning.tile_vectors;
  if (tuning.prefetch != 0)
    machine.weight_prefetch_bytes = machine.block_prefetch_bytes = tuning.prefetch;
  return machine;
}

const Machine &machine_for(widen_target target) {
  for (const Machine &machine : machines()) {
    if (machine.target == target) return machine;
  }
  throw std::invalid_argument(std::string("Widen has no schedules for target ") +
                              target_info(target).name);
}

}  // namespace widen
