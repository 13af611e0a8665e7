// Packing has every element of a bf16 operand in a register anyway, so it finds the least exponent
// on the way. Halide cannot fuse such a reduction into another Func's loops, hence a lowering pass.
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/tables/pipeline_arguments.h"
#include "schedules/cpu/gemm/gemm.h"
#include "schedules/cpu/gemm/packing.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class ExponentWatcher : public IRMutator {
 public:
  ExponentWatcher(int side, int lanes)
      : side_(side), type_(UInt(16, 2 * lanes)), least_("least_key_" + std::to_string(side)) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt &statement) override {
    if (inside_) return IRMutator::mutate(statement);
    const ScopedValue<bool> inside(inside_, true);
    const Stmt work = IRMutator::mutate(statement);
    if (work.same_as(statement)) throw std::logic_error("no packed bf16 operand was found");
    // In narrower lanes, LLVM would fold the vector with instructions that only AMD has.
    const Expr pairs = Reinterpret::make(UInt(32, type_.lanes() / 2), least());
    const Expr exponent =
        exponent_of_key(VectorReduce::make(VectorReduce::Min, min(pairs & 0xFFFF, pairs >> 16), 1));
    const auto slot = static_cast<int>(offsetof(PipelineScratch, least_exponent) / sizeof(int64_t));
    const Stmt report =
        Store::make("scratch", cast<int64_t>(exponent), slot + side_, {}, const_true(), {});
    return Allocate::make(least_, type_.element_of(), MemoryType::Stack, {type_.lanes()},
                          const_true(), Block::make({keep(type_.max()), work, report}));
  }

 private:
  using IRMutator::visit;

  Expr lanes() const { return Ramp::make(0, 1, type_.lanes()); }
  Expr least() const {
    return Load::make(type_, least_, lanes(), {}, {}, const_true(type_.lanes()), {});
  }
  Stmt keep(const Expr &keys) const {
    return Store::make(least_, keys, lanes(), {}, const_true(type_.lanes()), {});
  }

  Stmt visit(const Store *op) override {
    // Halide numbers a name that it has met before.
    if (op->name.substr(0, op->name.find('$')) != kPackedNames[side_]) return op;
    const std::string name = unique_name('w');
    const Expr words = Variable::make(op->value.type(), name);
    const int width = type_.lanes() / 2;
    Expr keys = least();
    for (int first = 0; first < words.type().lanes(); first += width) {
      const Expr part = Shuffle::make_slice(words, first, 1, width);
      keys = min(keys, exponent_key(Reinterpret::make(type_, part)));
    }
    const Stmt store =
        Store::make(op->name, words, op->index, op->param, op->predicate, op->alignment);
    return LetStmt::make(name, op->value, Block::make(store, keep(keys)));
  }

  const int side_;
  const Type type_;
  const std::string least_;
  bool inside_ = false;
};

}  // namespace

void watch_exponents(Halide::Pipeline pipeline, GemmVariant variant, int lanes) {
  for (int side = 0; side < (packs_b(variant) ? 2 : 1); ++side) {
    pipeline.add_custom_lowering_pass(new ExponentWatcher(side, lanes));
  }
}

}  // namespace widen
