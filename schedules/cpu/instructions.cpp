#include "schedules/cpu/instructions.h"

#include "generators/formats/blocks.h"
#include "generators/formats/fma.h"
#include "schedules/cpu/matrices.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// Halide calls a function that it does not know lane by lane. When the code generator visits this
// node, it learns that `name` is an LLVM intrinsic on whole vectors.
struct Declaration : Call {
  Type result;
  std::vector<Type> arguments;

  void accept(IRVisitor *visitor) const override {
    struct Protected : CodeGen_LLVM {
      using Declare = llvm::Function *(CodeGen_LLVM::*)(const std::string &, const Type &,
                                                        const std::string &, std::vector<Type>,
                                                        bool);
      static Declare declare() { return &Protected::declare_intrin_overload; }
    };
    if (auto *generator = dynamic_cast<CodeGen_LLVM *>(visitor))
      (generator->*Protected::declare())(name, result, name, arguments, false);
    Expr(0).accept(visitor);  // as its value
  }
};

class InstructionSelector : public IRMutator {
 public:
  explicit InstructionSelector(const Machine &machine)
      : machine_(machine), set_(*machine.instructions) {}

 private:
  using IRMutator::visit;

  Expr visit(const Call *call) override {
    Expr mutated = IRMutator::visit(call);
    const Expr selected = instruction(*mutated.as<Call>());
    return selected.defined() ? reinterpret(call->type, selected) : mutated;
  }

  Expr instruction(const Call &call) const {
    const std::vector<Expr> &args = call.args;
    if (is_fma(&call)) return set_.multiply_add(args[0], args[1], args[2]);
    if (call.name == kByteDotName) return set_.byte_dot(args[0], args[1], args[2]);
    if (call.name == kMatrixDotName) return set_.matrix_dot(args[0], args[1], args[2]);
    if (call.name == kWideTotalName) return set_.wide_total(args[0], args[1]);
    if (call.name == kSignedDotName) return set_.signed_dot(args[0], args[1], args[2]);
    if (call.name == kCrossedDotName)
      return set_.crossed_dot(args[0], args[1], args[2], args[3], args[4]);
    if (call.name != kLookUpName) return {};
    std::vector<Expr> table(call.type.lanes());
    for (size_t lane = 0; lane < table.size(); ++lane)
      table[lane] = args[1 + lane % 4].as<Broadcast>()->value;
    return set_.look_up(Shuffle::make_concat(table), args[0]);
  }

  // A dense product is plain arithmetic, which its schedule has vectorized along each word.
  Expr visit(const Add *sum) override {
    for (const auto &[so_far, other] : {std::pair{sum->a, sum->b}, {sum->b, sum->a}}) {
      const auto *reduction = other.as<VectorReduce>();
      if (reduction == nullptr || reduction->op != VectorReduce::Add) continue;
      if (Expr dot = dot_product(so_far, reduction->value); dot.defined()) return dot;
    }
    return IRMutator::visit(sum);
  }

  // The 16 bytes that the factor of this name stands for, if there is one.
  static Expr matrix_factor(const Call &product, const char *name) {
    for (const Expr &factor : product.args) {
      const auto *call = factor.as<Call>();
      if (call != nullptr && call->name == name)
        return Shuffle::make_slice(call->args[0], 16 * constant_in(call->args[1]), 1, 16);
    }
    return {};
  }

  // Undefined unless the machine has an instruction for words of these factors.
  Expr dot_product(const Expr &sums, const Expr &products) {
    const int words = sums.type().lanes();
    if (sums.type().bits() != 32 || 4 * words % machine_.vector_bytes != 0) return {};
    if (const auto *product = products.as<Mul>(); product != nullptr && sums.type().is_float()) {
      const Type pairs = BFloat(16, 2 * words);
      return set_.bf16_dot(mutate(sums), mutate(lossless_cast(pairs, product->a)),
                           mutate(lossless_cast(pairs, product->b)));
    }
    const auto *widened = products.as<Cast>();
    const Call *product =
        widened ? Call::as_intrinsic(widened->value, {Call::widening_mul}) : nullptr;
    if (product != nullptr && machine_.byte_dot.has_matrices) {
      const Expr rows = matrix_factor(*product, kTwoRowsName);
      const Expr columns = matrix_factor(*product, kTwoColumnsName);
      if (rows.defined()) return set_.matrix_dot(mutate(sums), mutate(rows), mutate(columns));
    }
    const Type codes = (machine_.byte_dot.unsigned_codes ? UInt(8) : Int(8)).with_lanes(4 * words);
    if (product == nullptr || machine_.byte_dot.products != 4 || product->args[0].type() != codes ||
        product->args[1].type() != Int(8, 4 * words)) {
      return {};
    }
    return set_.byte_dot(mutate(sums), mutate(product->args[0]), mutate(product->args[1]));
  }

  const Machine machine_;
  const InstructionSet &set_;
};

}  // namespace

Expr llvm_intrinsic(const std::string &name, int vector_bytes, Type result,
                    const std::vector<Expr> &arguments) {
  auto *declaration = new Declaration;
  declaration->type = Int(32);
  declaration->name = name;
  declaration->call_type = Call::Extern;
  declaration->value_index = 0;
  const int lanes = vector_bytes / result.bytes();
  declaration->result = result.with_lanes(lanes);
  for (const Expr &argument : arguments) {
    const Type type = argument.type();
    declaration->arguments.push_back(type.with_lanes(type.lanes() * lanes / result.lanes()));
  }
  const Expr call = Call::make(result, name, arguments, Call::PureExtern);
  return Call::make(result, Call::return_second, {Expr(declaration), call}, Call::Intrinsic);
}

Expr llvm_fma(const Expr &a, const Expr &b, const Expr &sums) {
  const Type type = sums.type();
  const std::string lanes = type.is_vector() ? "v" + std::to_string(type.lanes()) : "";
  // With B's vector first, LLVM needs fewer registers.
  return llvm_intrinsic("llvm.fma." + lanes + "f" + std::to_string(type.bits()),
                        type.bytes() * type.lanes(), type, {b, a, sums});
}

Expr add_in_order(const Expr &sums, const Expr &terms) {
  const Expr floats = as_lanes_of(Float(32), as_lanes_of(terms.type().element_of(), sums) + terms);
  const int lanes = floats.type().lanes();
  return llvm_intrinsic("llvm.arithmetic.fence.v" + std::to_string(lanes) + "f32", 4 * lanes,
                        floats.type(), {floats});
}

void select_instructions(Halide::Pipeline &pipeline, const Machine &machine) {
  pipeline.add_custom_lowering_pass(new InstructionSelector(machine));
}

}  // namespace widen
