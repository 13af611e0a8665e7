#include <algorithm>

#include "runtime/tables/gpu_program.h"
#include "schedules/gpu/lowering.h"
#include "schedules/gpu/whole.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// A kernel's asserts only check bound_extent(), and Vulkan has no way to fail one.
class DropAsserts : public IRMutator {
  using IRMutator::visit;
  Stmt visit(const AssertStmt * /*check*/) override { return Evaluate::make(0); }
};

// Halide hands a Vulkan kernel the conditions that it has hoisted as bools, which have no layout.
Stmt with_integer_flags(Stmt kernel) {
  Closure arguments;
  arguments.include(kernel);
  for (const auto &[name, type] : arguments.vars) {
    if (!type.is_bool()) continue;
    const std::string flag = name + ".flag";
    kernel = LetStmt::make(flag, select(Variable::make(type, name), 1, 0),
                           substitute(name, Variable::make(Int(32), flag) != 0, kernel));
  }
  return kernel;
}

// Halide generates a GPU's code after the last custom pass. This pass does that itself, so that the
// machine can finish the code.
class LowerWhole : public IRMutator {
 public:
  LowerWhole(const Target &target, const Machine &machine, bool in_place, bool by_hand)
      : target_(target), machine_(machine), in_place_(in_place), by_hand_(by_hand) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt &statement) override {
    if (started_) return IRMutator::mutate(statement);
    const ScopedValue<bool> started(started_, true);
    return mutate(inject_gpu_offload(mutate(statement), target_));
  }

 private:
  using IRMutator::visit;

  Stmt visit(const For *loop) override {
    if (loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);
    const Stmt kernel = by_hand_ ? keep_own_registers(DropAsserts().mutate(loop)) : loop;
    return with_integer_flags(machine_.lower(kernel));
  }

  // halide_*_initialize_kernels(state, module, bytes)
  Expr visit(const Call *call) override {
    if (!ends_with(call->name, "_initialize_kernels")) return IRMutator::visit(call);
    const Call *address = call->args[1].as<Call>();
    const Variable *given = address->args[0].as<Variable>();
    const std::string code = machine_.finish(bytes_of(given->image), in_place_);
    const auto bytes = static_cast<int>(code.size());
    Halide::Buffer<uint8_t> finished(bytes, given->image.name());
    std::copy(code.begin(), code.end(), finished.data());
    const Expr buffer = Variable::make(given->type, given->name, finished);
    const Expr module = Call::make(address->type, address->name, {buffer}, address->call_type);
    return Call::make(call->type, call->name, {call->args[0], module, bytes}, call->call_type);
  }

  const Target target_;
  const Machine machine_;
  const bool in_place_, by_hand_;
  bool started_ = false;
};

}  // namespace

std::optional<Machine> machine_for(const Target &target) {
  const DeviceAPI api = get_default_device_api_for_target(target);
  if (api == DeviceAPI::Vulkan) return kVulkanMachine;
  if (api != DeviceAPI::CUDA) return {};
  Machine machine = kWholeCudaMachine;
  machine.has_dp4a = target.get_cuda_capability_lower_bound() >= 61;
  return machine;
}

void lower_whole(Halide::Pipeline &pipeline, const Target &target, const Machine &machine,
                 const Spec &spec, bool by_hand) {
  copy_host_buffers(pipeline);
  pipeline.add_custom_lowering_pass(
      new LowerWhole(target, machine, may_work_in_place(spec), by_hand));
}

}  // namespace widen::gpu
