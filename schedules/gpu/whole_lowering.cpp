#include <algorithm>
#include <map>

#include "runtime/tables/gpu_program.h"
#include "schedules/gpu/lowering.h"
#include "schedules/gpu/whole.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class BufferArguments : public IRVisitor {
 public:
  std::map<std::string, Expr> found;

 private:
  using IRVisitor::visit;

  void visit(const Variable *op) override {
    if (op->param.defined() && op->name == op->param.name() + ".buffer") found[op->name] = op;
  }
};

Expr call(Type type, const char *name, const std::vector<Expr> &arguments) {
  return Call::make(type, name, arguments, Call::Extern);
}

// The work gets a copy of the halide_buffer_t, since other threads may be reading the caller's.
Stmt with_stand_in(const Expr &given, bool is_output, Stmt work) {
  const Variable &argument = *given.as<Variable>();
  const int rank = argument.param.dimensions();
  const std::string copy_name = argument.name + ".stand_in";
  const std::string wanted_name = argument.name + ".on_host";
  const Expr copy = Variable::make(given.type(), copy_name);
  const Expr wanted = Variable::make(Bool(), wanted_name);
  const auto on_stack = [](Type type, const Expr &bytes) {
    return Call::make(type, Call::alloca, {bytes}, Call::Intrinsic);
  };

  const Expr shape = on_stack(type_of<halide_dimension_t *>(),
                              rank * static_cast<int>(sizeof(halide_dimension_t)));
  const Stmt prepare = Block::make(
      {Evaluate::make(call(given.type(), Call::buffer_init_from_buffer, {copy, shape, given})),
       Evaluate::make(call(Int(32), Call::buffer_set_host_dirty, {copy, make_bool(!is_output)})),
       Evaluate::make(Call::make(Handle(), Call::register_destructor,
                                 {Expr("halide_device_free_as_destructor"), copy},
                                 Call::Intrinsic))});
  // It takes the argument's own name, by which the launches will refer to it.
  work = LetStmt::make(argument.name, Select::make(wanted, copy, given), work);
  if (is_output) {
    const std::string name = unique_name('s');
    const Expr status = Variable::make(Int(32), name);
    const Stmt fetch = LetStmt::make(name, call(Int(32), "halide_copy_to_host", {copy}),
                                     AssertStmt::make(status == 0, status));
    work = Block::make(work, IfThenElse::make(wanted, fetch));
  }
  const Expr on_host = call(UInt(64), Call::buffer_get_device, {given}) == 0 &&
                       reinterpret<uint64_t>(call(Handle(), Call::buffer_get_host, {given})) != 0 &&
                       call(Int(32), Call::buffer_get_dimensions, {given}) == rank;
  work = Block::make(IfThenElse::make(wanted, prepare), work);
  const Expr bytes = Call::make(Int(32), Call::size_of_halide_buffer_t, {}, Call::Intrinsic);
  return LetStmt::make(copy_name, on_stack(given.type(), bytes),
                       LetStmt::make(wanted_name, on_host, work));
}

// A buffer that has no device memory is copied there for one call, and an output back. So the
// caller of a CPU pipeline needs no change.
class CopyHostBuffers : public IRMutator {
 public:
  explicit CopyHostBuffers(std::string output) : output_(std::move(output)) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt &statement) override {
    // A pipeline begins by checking that no buffer is NULL.
    const Block *block = statement.as<Block>();
    if (block != nullptr && block->first.as<AssertStmt>() != nullptr)
      return Block::make(block->first, mutate(block->rest));
    BufferArguments arguments;
    statement.accept(&arguments);
    Stmt work = statement;
    for (const auto &[name, given] : arguments.found)
      work = with_stand_in(given, name == output_ + ".buffer", work);
    return work;
  }

 private:
  const std::string output_;
};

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
  const std::string output = pipeline.outputs().front().output_buffer().name();
  pipeline.add_custom_lowering_pass(new CopyHostBuffers(output));
  pipeline.add_custom_lowering_pass(
      new LowerWhole(target, machine, may_work_in_place(spec), by_hand));
}

}  // namespace widen::gpu
