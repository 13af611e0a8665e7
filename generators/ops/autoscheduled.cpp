#include "generators/ops/autoscheduled.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <utility>

#include "generators/algorithms/gemm/algorithm.h"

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

// A guard within the register tile would keep its sums in memory. So along each axis the nested
// splits are made from the inside out, and those of the vectorized and unrolled loops round up.
void round_up_register_tile(Definition &definition, const std::vector<std::string> &axes) {
  std::vector<Split> &splits = definition.schedule().splits();
  const std::vector<Dim> &loops = definition.schedule().dims();
  for (const std::string &axis : axes) {
    std::vector<Split *> places;
    std::vector<Split> nested;
    for (Split &split : splits) {
      if (split.split_type != Split::SplitVar) return;
      if (split.old_var != (nested.empty() ? axis : nested.back().inner)) continue;
      places.push_back(&split);
      nested.push_back(split);
    }
    Split turned{{},
                 axis,
                 nested.empty() ? "" : nested.back().inner,
                 {},
                 false,
                 TailStrategy::RoundUp,
                 Split::SplitVar};
    Expr covered = 1;
    for (Split *place : places) {
      const Split &split = nested.back();
      const auto is_straight = [&](const Dim &loop) {
        return loop.var == turned.inner && loop.for_type != ForType::Serial;
      };
      if (std::none_of(loops.begin(), loops.end(), is_straight))
        turned.tail = TailStrategy::GuardWithIf;
      turned.old_var =
          std::exchange(turned.outer, nested.size() == 1 ? split.outer : split.old_var);
      turned.factor = simplify((split.factor + covered - 1) / covered);
      covered *= turned.factor;
      *place = turned;
      turned.inner = split.outer;
      nested.pop_back();
    }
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

// Adams2019 counts the loads from an input only if they pass through a Func that wraps it.
class InputWrapper : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Call *op) override {
    if (op->call_type != Call::Image) return IRMutator::visit(op);
    Func &wrapper = wrappers_[op->name];
    if (!wrapper.defined()) {
      const std::vector<Var> at(op->args.size());
      wrapper(at) = Call::make(op->param, {at.begin(), at.end()});
    }
    return wrapper(mutate_with_changes(op->args).first);
  }

  std::map<std::string, Func> wrappers_;
};

void prepare_for_autoscheduler(const Halide::Pipeline &pipeline, const std::string &name) {
  if (name != "Adams2019") return;
  PromiseKeeper keeper;
  for (auto &function : functions_of(pipeline)) function.second.mutate(&keeper);
}

}  // namespace

AutoschedulerParams load_autoscheduler(const std::string &name, int seed) {
  std::string file = "libautoschedule_" + name + ".so";
  std::transform(file.begin(), file.end(), file.begin(), [](char c) { return std::tolower(c); });
  Dl_info halide{};
  dladdr(reinterpret_cast<void *>(&load_plugin), &halide);
  load_plugin(std::filesystem::path(halide.dli_fname).replace_filename(file));
  AutoschedulerParams parameters{name, {{"parallelism", "1"}}};
  // The usual beam takes minutes, in which samples find more.
  if (name == "Adams2019") parameters.extra["beam_size"] = "1";
  if (seed != 0)
    parameters.extra.insert(
        {{"random_dropout", "1"}, {"random_dropout_seed", std::to_string(seed)}});
  return parameters;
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

void autoschedule(const Halide::Pipeline &pipeline, const GeneratorContext &context) {
  Func out = pipeline.outputs().front();
  Func sum;
  for (const auto &[name, function] : functions_of(pipeline)) {
    if (starts_with(name, kEndlessName)) sum = Func(function);
  }
  // Where there is such a sum, the autoscheduler gets that alone, so the epilogue does not sway it.
  Halide::Pipeline part = sum.defined() ? Halide::Pipeline(sum) : pipeline;
  if (sum.defined() && context.autoscheduler_params().name == "Adams2019") {
    InputWrapper wrapper;
    for (auto &function : functions_of(part)) function.second.mutate(&wrapper);
  }
  part.apply_autoscheduler(context.target(), context.autoscheduler_params());
  change_each_stage(part, make_serial_and_guarded);
  if (!sum.defined()) return;
  round_up_register_tile(sum.compute_root().function().definition(), sum.function().args());
  out.vectorize(out.args().front(), context.target().natural_vector_size(sum.type()),
                TailStrategy::GuardWithIf);
}

Module lower_autoscheduled(Halide::Pipeline pipeline, const std::vector<Argument> &arguments,
                           const std::string &name, const Target &target) {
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
