#include "schedules/lowering/cpu.h"

#include <cstddef>
#include <set>
#include <utility>

#include "runtime/tables/pipeline_arguments.h"
#include "schedules/lowering/prefetch.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

static_assert(sizeof(Dimension) == sizeof(halide_dimension_t));
static_assert(sizeof(widen::Buffer) == sizeof(halide_buffer_t));
static_assert(offsetof(widen::Buffer, host) == offsetof(halide_buffer_t, host));
static_assert(offsetof(widen::Buffer, dim) == offsetof(halide_buffer_t, dim));

class ScratchAllocator : public IRMutator {
 public:
  explicit ScratchAllocator(std::string scratch) : scratch_(std::move(scratch)) {}

 private:
  using IRMutator::visit;

  static Expr slot(size_t offset) { return static_cast<int>(offset / sizeof(int64_t)); }
  Expr field(size_t offset) const {
    return Load::make(Int(64), scratch_, slot(offset), {}, {}, const_true(), {});
  }

  Stmt visit(const Allocate *op) override {
    const int64_t known_bytes = int64_t{op->constant_allocation_size()} * op->type.bytes();
    if (op->memory_type != MemoryType::Heap && known_bytes > 0 &&
        can_allocation_fit_on_stack(known_bytes)) {
      return IRMutator::visit(op);
    }
    Expr elements = make_one(Int(64));
    for (const Expr &extent : op->extents) elements *= max(extent, 0);
    const int alignment = kScratchAlignment;
    const Expr bytes =
        ((elements + op->padding) * op->type.bytes() + alignment - 1) / alignment * alignment;

    const std::string end_name = op->name + ".scratch_end";
    const Expr begin = used_;
    const ScopedValue<Expr> nested(used_, Variable::make(Int(64), end_name));
    placed_.insert(op->name);
    const Expr address = reinterpret(
        Handle(), reinterpret<uint64_t>(field(offsetof(PipelineScratch, data)) + begin));
    const Stmt work = LetStmt::make(op->name, address, mutate(op->body));
    const Stmt report =
        Store::make(scratch_, make_one(Int(64)), slot(offsetof(PipelineScratch, short_of_room)), {},
                    const_true(), {});
    return LetStmt::make(
        end_name, begin + bytes,
        IfThenElse::make(used_ <= field(offsetof(PipelineScratch, bytes)), work, report));
  }

  Stmt visit(const Free *op) override {
    return placed_.count(op->name) != 0 ? Evaluate::make(0) : op;
  }

  std::string scratch_;
  Expr used_ = make_zero(Int(64));
  std::set<std::string> placed_;
};

// Halide takes Int(32) never to overflow, so it may be evaluated in 64 bits just as well.
class IndexWidener : public IRMutator {
  using IRMutator::visit;

  static bool is_narrow(const Expr &value) { return value.type().element_of() == Int(32); }

  template <typename Op>
  Expr both_wide(const Expr &value) {
    const Op *op = value.as<Op>();
    return Op::make(wide(op->a), wide(op->b));
  }

  Expr wide(const Expr &value) {
    if (!is_narrow(value)) return value;
    const Type type = value.type().with_bits(64);
    switch (value.node_type()) {
      case IRNodeType::IntImm: return IntImm::make(type, value.as<IntImm>()->value);
      case IRNodeType::Add: return both_wide<Add>(value);
      case IRNodeType::Sub: return both_wide<Sub>(value);
      case IRNodeType::Mul: return both_wide<Mul>(value);
      case IRNodeType::Min: return both_wide<Min>(value);
      case IRNodeType::Max: return both_wide<Max>(value);
      default: break;
    }
    if (const auto *op = value.as<Select>())
      return Select::make(mutate(op->condition), wide(op->true_value), wide(op->false_value));
    if (const auto *op = value.as<Let>()) {
      const Expr twin = wide(op->value);
      const ScopedBinding<> binding(is_narrow(op->value), twins_, op->name);
      return Let::make(op->name + ".wide", twin,
                       Let::make(op->name, mutate(op->value), wide(op->body)));
    }
    if (const auto *op = value.as<Ramp>())
      return Ramp::make(wide(op->base), wide(op->stride), op->lanes);
    if (const auto *op = value.as<Broadcast>()) return Broadcast::make(wide(op->value), op->lanes);
    if (const auto *op = value.as<Variable>(); op != nullptr && twins_.contains(op->name)) {
      return Variable::make(type, op->name + ".wide");
    }
    // Whatever else the schedules make is a coordinate, with no stride in it.
    return Cast::make(type, mutate(value));
  }

  // Each 32-bit name gets a 64-bit twin. LLVM drops whichever is unused.
  template <typename LetOp>
  auto with_twin(const LetOp *op) -> decltype(op->body) {
    if (!is_narrow(op->value)) return IRMutator::visit(op);
    const Expr twin = wide(op->value);
    const Expr value = mutate(op->value);
    const ScopedBinding<> binding(twins_, op->name);
    return LetOp::make(op->name + ".wide", twin, LetOp::make(op->name, value, mutate(op->body)));
  }
  Expr visit(const Let *op) override { return with_twin(op); }
  Stmt visit(const LetStmt *op) override { return with_twin(op); }

  Expr visit(const Load *op) override {
    if (!op->param.defined()) return IRMutator::visit(op);
    return Load::make(op->type, op->name, wide(op->index), op->image, op->param,
                      mutate(op->predicate), op->alignment);
  }

  Stmt visit(const Store *op) override {
    if (!op->param.defined()) return IRMutator::visit(op);
    return Store::make(op->name, mutate(op->value), wide(op->index), op->param,
                       mutate(op->predicate), op->alignment);
  }

  Scope<> twins_;
};

class MaskBrancher : public IRMutator {
  using IRMutator::visit;

  static Expr all_of(const Expr &mask) {
    return simplify(VectorReduce::make(VectorReduce::And, mask, 1));
  }

  Expr visit(const Load *op) override {
    if (op->type.is_scalar() || is_const_one(op->predicate)) return IRMutator::visit(op);

    const Expr whole = Load::make(op->type, op->name, op->index, op->image, op->param,
                                  const_true(op->type.lanes()), op->alignment);
    return Call::make(op->type, Call::if_then_else, {all_of(op->predicate), whole, op},
                      Call::PureIntrinsic);
  }

  Stmt visit(const Store *op) override {
    const Type type = op->value.type();
    if (type.is_scalar() || is_const_one(op->predicate)) return IRMutator::visit(op);
    const std::string name = unique_name('v');
    const Expr value = Variable::make(type, name);
    const Stmt whole =
        Store::make(op->name, value, op->index, op->param, const_true(type.lanes()), op->alignment);
    Stmt masked = Store::make(op->name, value, op->index, op->param, op->predicate, op->alignment);
    // On AMD's cores, a masked store takes longer than this many single ones.
    if (type.lanes() <= 4) masked = lane_by_lane(*masked.as<Store>());
    return LetStmt::make(name, mutate(op->value),
                         IfThenElse::make(all_of(op->predicate), whole, masked));
  }

  static Stmt lane_by_lane(const Store &store) {
    std::vector<Stmt> stores;
    for (int at = 0; at < store.value.type().lanes(); ++at) {
      const auto lane = [at](const Expr &vector) { return extract_lane(vector, at); };
      const Stmt one = Store::make(store.name, lane(store.value), lane(store.index), store.param,
                                   const_true(), {});
      stores.push_back(IfThenElse::make(lane(store.predicate), one));
    }
    return Block::make(stores);
  }
};

// An allocation that LLVM cannot drop, since its address is used.
class StackAnchor : public IRMutator {
 public:
  using IRMutator::mutate;

  Stmt mutate(const Stmt &body) override {
    const Stmt use = Evaluate::make(with_prefetch(0, "anchor", make_zero(Int(64))));
    return Allocate::make("anchor", UInt(8), MemoryType::Stack, {kCacheLineBytes}, const_true(),
                          Block::make(use, body));
  }
};

}  // namespace

void align_spills(Halide::Pipeline &pipeline) {
  pipeline.add_custom_lowering_pass(new StackAnchor);
}

void allocate_from_scratch(Halide::Pipeline &pipeline, const std::string &scratch) {
  pipeline.add_custom_lowering_pass(new ScratchAllocator(scratch));
}

void widen_indices(Halide::Pipeline &pipeline) {
  pipeline.add_custom_lowering_pass(new IndexWidener);
}

void branch_around_masks(Halide::Pipeline &pipeline) {
  pipeline.add_custom_lowering_pass(new MaskBrancher);
}

Expr masked(const Expr &inside, const Expr &load) {
  // Halide vectorizes this form of if_then_else as a masked load, whose other lanes are undefined.
  const Expr value =
      Call::make(load.type(), Call::if_then_else, {inside, load}, Call::PureIntrinsic);
  const Type bits = UInt(load.type().bits());
  return reinterpret(load.type(), select(inside, reinterpret(bits, value), make_zero(bits)));
}

}  // namespace widen
