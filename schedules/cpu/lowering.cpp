#include "schedules/cpu/lowering.h"

#include <cstddef>
#include <set>
#include <utility>

#include "runtime/pipeline_call.h"
#include "runtime/scratch.h"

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
    const bool on_stack =
        op->memory_type == MemoryType::Stack || op->memory_type == MemoryType::Register;
    const int64_t known_bytes = int64_t{op->constant_allocation_size()} * op->type.bytes();
    if (on_stack || (op->memory_type == MemoryType::Auto && known_bytes > 0 &&
                     can_allocation_fit_on_stack(known_bytes))) {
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

class MaskBrancher : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Load *op) override {
    if (op->type.is_scalar() || is_const_one(op->predicate)) return IRMutator::visit(op);
    const Expr all = simplify(VectorReduce::make(VectorReduce::And, op->predicate, 1));
    const Expr whole = Load::make(op->type, op->name, op->index, op->image, op->param,
                                  const_true(op->type.lanes()), op->alignment);
    return Call::make(op->type, Call::if_then_else, {all, whole, op}, Call::PureIntrinsic);
  }
};

}  // namespace

void allocate_from_scratch(Halide::Pipeline &pipeline, const std::string &scratch) {
  pipeline.add_custom_lowering_pass(new ScratchAllocator(scratch));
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
