#include "generators/ops/kernel_generator.h"

#include <stdexcept>

#include "schedules/lowering/autoscheduled.h"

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
  machine.modelled = true;
  machine.has_masks = best->has_masks;
  return machine;
}

void estimate_arguments(Halide::Internal::AbstractGenerator &generator) {
  const auto estimate = [](Halide::Parameter parameter) {
    constexpr int kExtent = 1024;
    constexpr int kBatches = 4;
    const Halide::Type type = parameter.type();
    // Every flag is set. Mullapudi2016 fails on an input that the estimates leave unread.
    if (!parameter.is_buffer() && !type.is_handle())
      parameter.set_estimate(type.is_uint() ? type.max() : Halide::cast(type, 1));
    for (int axis = 0; axis < parameter.dimensions(); ++axis) {
      const Halide::Expr fixed = parameter.extent_constraint(axis);
      const bool known = fixed.defined() && Halide::Internal::is_const(fixed);
      parameter.set_min_constraint_estimate(axis, 0);
      if (parameter.extent_constraint_estimate(axis).defined()) continue;
      parameter.set_extent_constraint_estimate(axis, known ? fixed : axis < 2 ? kExtent : kBatches);
    }
  };
  for (const auto &argument : generator.arginfos()) {
    if (argument.dir == Halide::Internal::ArgInfoDirection::Input) {
      estimate(generator.input_parameter(argument.name)[0]);
      continue;
    }
    Halide::Func out = generator.output_func(argument.name)[0];
    const Halide::Parameter buffer = out.output_buffer().parameter();
    estimate(buffer);
    for (int axis = 0; axis < out.dimensions(); ++axis)
      out.set_estimate(out.args()[axis], 0, buffer.extent_constraint_estimate(axis));
    prepare_for_autoscheduler(out, generator.context().autoscheduler_params().name);
  }
}

}  // namespace widen
