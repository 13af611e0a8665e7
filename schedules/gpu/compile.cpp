// From a Kernel's Funcs to a Program and its code.
#include <stdexcept>

#include "schedules/gpu/kernel.h"
#include "schedules/gpu/lowering.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// A parameter's name holds its offset in Arguments.
std::string tensor_name(const Expr &tensor) {
  return "tensor_" + std::to_string(tensor_offset(*as_const_int(tensor)));
}

std::string block_name(int axis) {
  return "grid" + gpu_block_name(axis);
}

// Turns Halide's lowered pipeline into one kernel over a whole grid, with no host code.
class MakeKernel : public IRMutator {
 public:
  explicit MakeKernel(const Machine &machine) : machine_(machine) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt &statement) override {
    if (api_ != DeviceAPI::None) return IRMutator::mutate(statement);
    Stmt body = find_kernel(statement);
    if (!body.defined()) throw std::logic_error("a GPU schedule has no loop over blocks");
    body = machine_.lower(keep_own_registers(mutate(fetch_ahead(body, Kernel::kLoadWord))));
    for (int axis = 0; axis < 3; ++axis) {
      body = substitute("block_" + std::to_string(axis), Variable::make(Int(32), block_name(axis)),
                        body);
      body = For::make(block_name(axis), 0, 1, ForType::GPUBlock, Partition::Never, api_, body);
    }
    return body;
  }

 private:
  using IRMutator::visit;

  // The body of the loop over blocks, within the values that Halide would compute on the host.
  Stmt find_kernel(const Stmt &statement) {
    if (const auto *loop = statement.as<For>()) {
      api_ = loop->device_api;
      return loop->body;
    }
    if (const auto *let = statement.as<LetStmt>()) {
      Stmt body = find_kernel(let->body);
      if (!body.defined() || !stmt_uses_var(body, let->name)) return body;
      return LetStmt::make(let->name, let->value, body);
    }
    if (const auto *stage = statement.as<ProducerConsumer>()) return find_kernel(stage->body);
    const auto *pair = statement.as<Block>();
    if (pair == nullptr) return {};
    const Stmt first = find_kernel(pair->first);
    return first.defined() ? first : find_kernel(pair->rest);
  }

  Expr signed_index(const Expr &index) {
    return reinterpret(Int(machine_.index_bits), mutate(index));
  }

  // LLVM joins the loads of a word's parts.
  Expr part_of_word(const std::vector<Expr> &args) {
    const auto bytes = static_cast<int>(*as_const_int(args[2]));
    const Expr word = Load::make(UInt(8 * bytes), tensor_name(args[0]), signed_index(args[1]), {},
                                 {}, const_true(), {});
    if (bytes <= 8) return cast<uint32_t>(is_const_zero(args[3]) ? word : word >> 32);
    return Shuffle::make_extract_element(Reinterpret::make(UInt(32, bytes / 4), word),
                                         static_cast<int>(as_const_int(args[3]).value()));
  }

  // An unwanted load reads the first element instead, so that no branch keeps loads from
  // overlapping. Only a tensor that may be absent needs one.
  Expr visit(const Call *call) override {
    if (call->name == Kernel::kLoadWord) return part_of_word(call->args);
    if (call->name == Kernel::kStore) {
      stores_.push_back(stores_in(call));
      return 0;
    }
    if (call->name != Kernel::kLoad) return IRMutator::visit(call);
    Expr zero = make_zero(call->type);
    if (is_const_zero(call->args[2])) return zero;
    const auto element = [&](const Expr &index) {
      return Load::make(call->type, tensor_name(call->args[0]), index, {}, {}, const_true(), {});
    };
    const Expr index = signed_index(call->args[1]);
    if (is_const_one(call->args[2])) return element(index);
    Expr value = with_value(mutate(call->args[2]), [&](const Expr &wanted) {
      return select(wanted, element(select(wanted, index, 0)), zero);
    });
    if (is_const_one(call->args[3])) return value;
    return Call::make(call->type, Call::if_then_else, {mutate(call->args[3]), value, zero},
                      Call::PureIntrinsic);
  }

  Stmt stores_in(const Expr &value) {
    if (const auto *let = value.as<Let>()) {
      return LetStmt::make(let->name, mutate(let->value), stores_in(let->body));
    }
    if (const auto *sum = value.as<Add>()) return Block::make(stores_in(sum->a), stores_in(sum->b));
    const auto *call = value.as<Call>();
    if (call == nullptr || call->name != Kernel::kStore)
      throw std::logic_error("a kernel's work is no store");
    if (is_const_zero(call->args[3])) return Evaluate::make(0);
    const Stmt store = Store::make(tensor_name(call->args[0]), mutate(call->args[2]),
                                   signed_index(call->args[1]), {}, const_true(), {});
    return is_const_one(call->args[3]) ? store : IfThenElse::make(mutate(call->args[3]), store);
  }

  Stmt visit(const Store *store) override {
    if (starts_with(store->name, "work")) return stores_in(store->value);
    if (!starts_with(store->name, Kernel::kStoring)) return IRMutator::visit(store);
    const Stmt own = IRMutator::visit(substitute_in_all_lets(Stmt(store)).as<Store>());
    stores_.push_back(own);
    return Block::make(std::exchange(stores_, {}));
  }

  const Machine &machine_;
  std::vector<Stmt> stores_;  // of the value in hand
  DeviceAPI api_ = DeviceAPI::None;
};

// Reads the launch that Halide would make.
class ReadLaunch : public IRVisitor {
 public:
  Program program{};

 private:
  using IRVisitor::visit;

  void visit(const Call *call) override {
    if (!starts_with(call->name, "halide_") || !ends_with(call->name, "_run")) {
      return IRVisitor::visit(call);
    }
    call->args[1].as<StringImm>()->value.copy(program.entry, sizeof(program.entry) - 1);
    if (!is_const(call->args[5], kThreads)) throw std::logic_error("a block has other threads");
    program.shared_bytes = as_const_int(simplify(call->args[8])).value();
    const std::vector<Expr> &values = call->args[10].as<Call>()->args;
    for (size_t index = 0; index + 1 < values.size(); ++index) {
      const auto *scalar = values[index].as<Call>();
      const auto *variable = (scalar != nullptr ? scalar->args[0] : values[index]).as<Variable>();
      if (index == kMaxParameters) throw std::logic_error("a kernel has too many parameters");
      program.parameters[program.parameter_count++] = {
          static_cast<uint16_t>(std::stoi(variable->name.substr(variable->name.find('_') + 1))),
          static_cast<uint16_t>(scalar != nullptr ? variable->type.bytes() : 0)};
    }
  }
};

}  // namespace

std::string Kernel::compile(const std::string &name, int columns, int rows) {
  // The host is never compiled for.
  const Target target(std::string("x86-64-linux-no_runtime-no_asserts-no_bounds_query-") +
                      machine.halide_features + (is_strict ? "-strict_float" : ""));
  Halide::Pipeline pipeline(work);
  pipeline.add_custom_lowering_pass(new MakeKernel(machine));
  const Module module = pipeline.compile_to_module(pipeline.infer_arguments(), name, target);
  ReadLaunch launch;
  module.functions().back().body.accept(&launch);
  std::string code;
  for (const Halide::Buffer<> &buffer : module.buffers()) {
    if (ends_with(buffer.name(), "_gpu_source_kernels"))
      code = machine.finish(bytes_of(buffer), may_work_in_place(spec));
  }
  code.erase(0, code.find(machine.code_start));
  if (machine.fit_blocks != nullptr) code = machine.fit_blocks(code, blocks_at_once);
  Program &program = launch.program;
  if (static_cast<int>(program.shared_bytes) > machine.shared_bytes)
    throw std::logic_error(name + " needs more shared memory than its target is sure to have");
  program.digest = std::hash<std::string>()(code);
  program.code_bytes = code.size();
  program.tile[0] = columns;
  program.tile[1] = rows;
  return std::string(reinterpret_cast<const char *>(&program), sizeof(program)) + code;
}

}  // namespace widen::gpu
