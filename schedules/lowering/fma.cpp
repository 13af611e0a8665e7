// Halide can call llvm.fma only lane by lane. LLVM makes vectors of those calls again, but slowly,
// and in an order that spills a tile with AVX2. A multiply and an add that LLVM may rearrange
// become the same instruction, provided that it finds no other arithmetic to mix them with. So that
// form is used wherever this is sure, and llvm.fma everywhere else.
#include "schedules/lowering/fma.h"

#include <algorithm>
#include <set>

#include "generators/formats/fma.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

Expr innermost(const Expr &value) {
  const auto *let = value.as<Let>();
  return let != nullptr ? innermost(let->body) : value;
}

class FmaLowering : public IRMutator {
 public:
  explicit FmaLowering(bool fuses_nothing) : fuses_nothing_(fuses_nothing) {}

 private:
  using IRMutator::visit;

  bool is_computed(const Expr &value) const {
    const auto computed = [this](const Expr &part) { return is_computed(part); };
    if (!value.type().is_float()) return false;
    if (const auto *op = value.as<Variable>()) return computed_.count(op->name) != 0;
    if (const auto *op = value.as<Load>()) return computed_.count(op->name) != 0;
    if (const auto *op = value.as<Broadcast>()) return computed(op->value);
    if (const auto *op = value.as<Cast>()) return computed(op->value);
    if (const auto *op = value.as<Let>()) return computed(op->body);
    if (const auto *op = value.as<Shuffle>())
      return std::any_of(op->vectors.begin(), op->vectors.end(), computed);
    if (const Call *op = Call::as_intrinsic(value, {Call::if_then_else, Call::return_second}))
      return std::any_of(op->args.begin(), op->args.end(), computed);
    return !is_const(value) && !value.as<Reinterpret>() && !value.as<Select>();
  }

  // Whether the sum comes from memory, and no earlier step of this loop's body has added to it.
  bool starts_a_chain(const Expr &sum) {
    return sum.as<Load>() != nullptr && sums_.insert(sum).second;
  }

  Expr visit(const Call *op) override {
    Expr call = IRMutator::visit(op);
    if (!is_fma(op)) return call;
    const std::vector<Expr> &args = call.as<Call>()->args;
    if (fuses_nothing_ || !starts_a_chain(args[2]) || is_computed(args[0]) ||
        is_computed(args[1]) || op->type.is_scalar())
      return fma_as("llvm.fma.f" + std::to_string(op->type.bits()), call);
    // With B's vector first, LLVM needs fewer registers.
    return Add::make(args[2], Mul::make(args[1], args[0]));
  }

  Stmt visit(const For *op) override {
    const ScopedValue<Sums> own(sums_, {});
    return IRMutator::visit(op);
  }

  template <typename Named>
  auto visit_named(const Named *op) {
    if (is_computed(op->value)) computed_.insert(op->name);
    return IRMutator::visit(op);
  }
  Expr visit(const Let *op) override { return visit_named(op); }
  Stmt visit(const LetStmt *op) override { return visit_named(op); }
  Stmt visit(const Store *op) override {
    Stmt store = IRMutator::visit(op);
    // What is staged strictly, as decoded weights are, takes part in no rearranging.
    const auto *call = innermost(op->value).as<Call>();
    const bool is_strict = call != nullptr && call->is_strict_float_intrinsic();
    if (!is_strict && is_computed(op->value)) computed_.insert(op->name);
    return store;
  }

  using Sums = std::set<Expr, IRDeepCompare>;
  const bool fuses_nothing_;  // as LLVM does for a strict_float target
  Sums sums_;
  std::set<std::string> computed_;  // variables and buffers
};

}  // namespace

void lower_fma(Halide::Pipeline &pipeline, const Target &target) {
  pipeline.add_custom_lowering_pass(new FmaLowering(target.has_feature(Target::StrictFloat)));
}

}  // namespace widen
