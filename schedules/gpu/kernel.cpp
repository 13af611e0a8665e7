#include "schedules/gpu/kernel.h"

#include <cstring>
#include <stdexcept>

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

constexpr const char *kLoad = "widen_load";
constexpr const char *kStore = "widen_store";

size_t tensor_offset(int64_t tensor) {
  return offsetof(Arguments, tensors) + tensor * sizeof(TensorArgument);
}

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
    body = machine_.lower(mutate(body));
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

  // An unwanted load reads the first element instead, so that no branch keeps loads from
  // overlapping. Only a tensor that may be absent needs one.
  Expr visit(const Call *call) override {
    if (call->name != kLoad) return IRMutator::visit(call);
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
    if (call == nullptr || call->name != kStore)
      throw std::logic_error("a kernel's work is no store");
    if (is_const_zero(call->args[3])) return Evaluate::make(0);
    const Stmt store = Store::make(tensor_name(call->args[0]), mutate(call->args[2]),
                                   signed_index(call->args[1]), {}, const_true(), {});
    return is_const_one(call->args[3]) ? store : IfThenElse::make(mutate(call->args[3]), store);
  }

  Stmt visit(const Store *store) override {
    if (starts_with(store->name, "work")) return stores_in(store->value);
    if (!own_sizes_.contains(store->name)) return IRMutator::visit(store);
    return Store::make(store->name, mutate(store->value), own_index(store->name, store->index), {},
                       store->predicate, {});
  }

  Expr visit(const Load *load) override {
    if (!own_sizes_.contains(load->name)) return IRMutator::visit(load);
    return Load::make(load->type, load->name, own_index(load->name, load->index), {}, {},
                      load->predicate, {});
  }

  // Halide gives each thread a copy of the whole block's registers, and they then land in memory.
  Stmt visit(const Allocate *room) override {
    if (room->memory_type != MemoryType::Register) return IRMutator::visit(room);
    const int size = room->constant_allocation_size() / kThreads;
    const ScopedBinding<int> binding(own_sizes_, room->name, size);
    return Allocate::make(room->name, room->type, room->memory_type, {size}, room->condition,
                          mutate(room->body));
  }

  Expr own_index(const std::string &name, Expr index) {
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let) {
      if (expr_uses_var(index, (*let)->name))
        index = substitute((*let)->name, (*let)->value, index);
    }
    index = simplify(index % own_sizes_.get(name));
    if (!is_const(index)) throw std::logic_error(name + " is not indexed by constants");
    return index;
  }

  Stmt visit(const LetStmt *let) override {
    lets_.push_back(let);
    const Stmt body = mutate(let->body);
    lets_.pop_back();
    return stmt_uses_var(body, let->name) ? LetStmt::make(let->name, mutate(let->value), body)
                                          : body;
  }

  // atomic() only permits a dot instruction.
  Stmt visit(const Atomic *atomic) override { return mutate(atomic->body); }

  const Machine &machine_;
  DeviceAPI api_ = DeviceAPI::None;
  Scope<int> own_sizes_;
  std::vector<const LetStmt *> lets_;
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

Expr match_multiply_add(const Add *sum, const std::string &fuse) {
  const Mul *product = sum->a.as<Mul>() != nullptr ? sum->a.as<Mul>() : sum->b.as<Mul>();
  if (!sum->type.is_float() || product == nullptr) return {};
  const Expr &addend = product == sum->a.as<Mul>() ? sum->b : sum->a;
  return Call::make(sum->type, fuse, {product->a, product->b, addend}, Call::PureExtern);
}

Expr Kernel::field(Type type, size_t offset) {
  const std::string name = "field_" + std::to_string(offset) + "_" + type_to_c_type(type, false);
  return fields_.try_emplace(name, type, name).first->second;
}

Expr Kernel::extent(int axis) {
  return field(index_type(), offsetof(Arguments, extents) + axis * sizeof(int64_t));
}

Expr Kernel::block(int axis) {
  const std::string name = "block_" + std::to_string(axis);
  return field(index_type(), offsetof(Arguments, first_block) + axis * sizeof(int64_t)) +
         index(fields_.try_emplace(name, Int(32), name).first->second);
}

Expr Kernel::stride(int tensor, int axis) {
  return field(index_type(),
               tensor_offset(tensor) + offsetof(TensorArgument, strides) + axis * sizeof(int64_t));
}

Expr Kernel::offset(int tensor, const Expr &x, const Expr &y) {
  return field(index_type(), tensor_offset(tensor) + offsetof(TensorArgument, offset)) +
         block(2) * stride(tensor, 2) + index(y) * stride(tensor, 1) + index(x) * stride(tensor, 0);
}

Expr Kernel::unit(const Expr &number, int axis) {
  const Expr shift = field(UInt(32), offsetof(Arguments, unit_shifts) + axis * sizeof(int64_t));
  const Expr bits = field(UInt(32), offsetof(Arguments, unit_bits) + axis * sizeof(int64_t));
  return (block(axis) << index(bits)) +
         index(cast<uint32_t>(number) >> shift & ((make_one(UInt(32)) << bits) - 1));
}

Expr Kernel::load(int tensor, Type type, const Expr &offset, const Expr &wanted) {
  return Call::make(type, kLoad, {tensor, offset, wanted, const_true()}, Call::PureExtern);
}

Expr Kernel::load_optional(int tensor, Type type, const Expr &offset, const Expr &wanted) {
  const Expr present = (WIDEN_FIELD(*this, Int(32), present) & 1 << tensor) != 0;
  return Call::make(type, kLoad, {tensor, offset, wanted && present, present}, Call::PureExtern);
}

Expr Kernel::store(int tensor, const Expr &offset, const Expr &value, const Expr &wanted) {
  return Call::make(Int(32), kStore, {tensor, offset, value, wanted}, Call::Extern);
}

void Kernel::define_work(const Expr &stores, int items) {
  work(thread, item) = stores;
  work.bound(thread, 0, kThreads).bound(item, 0, items).reorder(item, thread).never_partition_all();
  work.gpu_threads(thread).gpu_blocks(Var::outermost());
  work.output_buffer().dim(0).set_bounds(0, kThreads).dim(1).set_bounds(0, items);
}

std::string Kernel::compile(const std::string &name, int columns, int rows) {
  // The host is never compiled for.
  const Target target(std::string("x86-64-linux-no_runtime-no_asserts-no_bounds_query-") +
                      machine.halide_features + (spec.kind == kCast ? "-strict_float" : ""));
  Halide::Pipeline pipeline(work);
  pipeline.add_custom_lowering_pass(new MakeKernel(machine));
  const Module module = pipeline.compile_to_module(pipeline.infer_arguments(), name, target);
  ReadLaunch launch;
  module.functions().back().body.accept(&launch);
  std::string code;
  for (const Halide::Buffer<> &buffer : module.buffers()) {
    if (buffer.name().find("_gpu_source_kernels") == std::string::npos) continue;
    code = machine.finish({static_cast<const char *>(buffer.data()), buffer.size_in_bytes()});
  }
  Program &program = launch.program;
  program.digest = std::hash<std::string>()(code);
  program.code_bytes = code.size();
  program.tile[0] = columns;
  program.tile[1] = rows;
  return std::string(reinterpret_cast<const char *>(&program), sizeof(program)) + code;
}

}  // namespace widen::gpu
