#include "generators/ops/autoscheduled.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <utility>

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

void make_serial_and_guarded(Definition &definition) {
  for (Dim &loop : definition.schedule().dims()) {
    if (loop.for_type == ForType::Parallel) loop.for_type = ForType::Serial;
  }
  for (Split &split : definition.schedule().splits()) {
    if (split.split_type == Split::SplitVar) split.tail = TailStrategy::GuardWithIf;
  }
}

// An inner part of a split has a constant extent, and any other loop may not.
void unroll_only_splits(Definition &definition) {
  const std::vector<Split> &splits = definition.schedule().splits();
  for (Dim &loop : definition.schedule().dims()) {
    const auto makes_loop = [&](const Split &split) { return split.inner == loop.var; };
    if (loop.for_type != ForType::Unrolled) continue;
    if (std::none_of(splits.begin(), splits.end(), makes_loop)) loop.for_type = ForType::Serial;
  }
}

std::map<std::string, Function> functions_of(const Halide::Pipeline &pipeline) {
  std::vector<Function> outputs;
  for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
  return build_environment(outputs);
}

void change_each_stage(const Halide::Pipeline &pipeline, void (*change)(Definition &)) {
  for (auto &[name, function] : functions_of(pipeline)) {
    change(function.definition());
    for (size_t update = 0; update < function.updates().size(); ++update) {
      change(function.update(static_cast<int>(update)));
    }
  }
}

// Adams2019 costs one typical step of each loop, and ignores RDom::where. If that step lies past
// the end of the data, a promise makes the region that it reads empty, and an assertion fails.
class PromiseKeeper : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Variable *op) override {
    saw_reduction_ = saw_reduction_ || op->reduction_domain.defined();
    return op;
  }

  Expr visit(const Call *op) override {
    if (!op->is_intrinsic({Call::promise_clamped, Call::unsafe_promise_clamped})) {
      return IRMutator::visit(op);
    }
    const bool saw_earlier = std::exchange(saw_reduction_, false);
    Expr value = mutate(op->args[0]);
    if (saw_reduction_) value = min(value, op->args[2]);
    saw_reduction_ = saw_reduction_ || saw_earlier;
    return Call::make(op->type, op->name, {value, op->args[1], op->args[2]}, op->call_type);
  }

  bool saw_reduction_ = false;
};

void prepare_for_autoscheduler(const Halide::Pipeline &pipeline, const std::string &name) {
  if (name != "Adams2019") return;
  PromiseKeeper keeper;
  for (auto &function : functions_of(pipeline)) function.second.mutate(&keeper);
}

}  // namespace

AutoschedulerParams load_autoscheduler(const std::string &name) {
  std::string file = "libautoschedule_" + name + ".so";
  std::transform(file.begin(), file.end(), file.begin(), [](char c) { return std::tolower(c); });
  Dl_info halide{};
  dladdr(reinterpret_cast<void *>(&load_plugin), &halide);
  load_plugin(std::filesystem::path(halide.dli_fname).replace_filename(file));
  return {name, {{"parallelism", "1"}}};
}

void estimate_arguments(AbstractGenerator &generator) {
  const auto estimate = [](Parameter parameter) {
    constexpr int kExtent = 1024;
    constexpr int kBatches = 4;
    const Type type = parameter.type();
    // Every flag is set. Mullapudi2016 fails on an input that the estimates leave unread.
    if (!parameter.is_buffer() && !type.is_handle())
      parameter.set_estimate(type.is_uint() ? type.max() : cast(type, 1));
    for (int axis = 0; axis < parameter.dimensions(); ++axis) {
      const Expr fixed = parameter.extent_constraint(axis);
      const bool known = fixed.defined() && is_const(fixed);
      parameter.set_min_constraint_estimate(axis, 0);
      if (parameter.extent_constraint_estimate(axis).defined()) continue;
      parameter.set_extent_constraint_estimate(axis, known ? fixed : axis < 2 ? kExtent : kBatches);
    }
  };
  for (const auto &argument : generator.arginfos()) {
    if (argument.dir == ArgInfoDirection::Input) {
      estimate(generator.input_parameter(argument.name)[0]);
      continue;
    }
    Func out = generator.output_func(argument.name)[0];
    const Parameter buffer = out.output_buffer().parameter();
    estimate(buffer);
    for (int axis = 0; axis < out.dimensions(); ++axis)
      out.set_estimate(out.args()[axis], 0, buffer.extent_constraint_estimate(axis));
    prepare_for_autoscheduler(out, generator.context().autoscheduler_params().name);
  }
}

Module lower_autoscheduled(Halide::Pipeline pipeline, const std::vector<Argument> &arguments,
                           const std::string &name, const Target &target) {
  change_each_stage(pipeline, make_serial_and_guarded);
  try {
    return pipeline.compile_to_module(arguments, name, target);
  } catch (const CompileError &error) {
    // Adams2019 takes an estimated extent for a constant one.
    if (std::strstr(error.what(), "Can only unroll") == nullptr) throw;
  }
  change_each_stage(pipeline, unroll_only_splits);
  pipeline.invalidate_cache();
  return pipeline.compile_to_module(arguments, name, target);
}

}  // namespace widen
