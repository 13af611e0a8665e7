#include "generators/ops/kernel_generator.h"

#include <cstring>
#include <stdexcept>

namespace widen {

Machine choose_machine(const std::string &level, const Halide::Target &target) {
  const auto runs = [&](const Machine &machine) {
    const Halide::Target needed(std::string("linux-") + machine.halide_target);
    return needed.arch == target.arch && needed.bits == target.bits &&
           (needed.get_features_bitset() & ~target.get_features_bitset()).none();
  };
  const auto best = std::find_if(machines().rbegin(), machines().rend(), runs);
  if (best == machines().rend()) {
    std::string usable;
    for (const Machine &machine : machines()) usable += std::string("\n  ") + machine.halide_target;
    throw std::invalid_argument("Widen has no schedules for target " + target.to_string() +
                                "; it needs the features of one of" + usable);
  }
  if (level.empty()) return *best;
  Machine machine = machine_for(parse_targets(level).back());
  if (runs(machine)) return machine;
  if (best->models == nullptr ||
      strcmp(target_info(machine.target).family, target_info(best->target).family) != 0)
    throw std::invalid_argument(level + " needs the target " + machine.halide_target);
  machine.instructions = best->models;
  machine.has_masks = best->has_masks;
  return machine;
}

}  // namespace widen
