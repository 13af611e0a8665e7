#include "schedules/gpu/kernel.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// LLVM and ptxas each fuse any plain multiply and add, strict or not, and LLVM divides
// approximately. Neither touches an instruction that names its rounding.
class NameRoundings : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Add *sum) override {
    const Expr fused = match_multiply_add(sum, "llvm.fma.f" + std::to_string(sum->type.bits()));
    return fused.defined() ? mutate(fused) : IRMutator::visit(sum);
  }

  Expr visit(const Call *call) override {
    Expr result = IRMutator::visit(call);
    std::vector<Expr> operands = result.as<Call>()->args;
    const bool single = call->type.bits() == 32;
    const auto named = [&](const std::string &name) {
      return Call::make(call->type, name, operands, Call::PureExtern);
    };
    const auto rounded = [&](const std::string &operation) {
      return named("llvm.nvvm." + operation + (single ? ".rn.f" : ".rn.d"));
    };
    if (call->is_intrinsic(Call::strict_sub)) {
      const Expr sign = make_const(UInt(call->type.bits()), uint64_t{1} << (call->type.bits() - 1));
      operands[1] = reinterpret(call->type, bits_of(operands[1]) ^ sign);
      return rounded("add");
    }
    if (call->is_intrinsic(Call::strict_add)) return rounded("add");
    if (call->is_intrinsic(Call::strict_mul)) return rounded("mul");
    if (call->is_intrinsic(Call::strict_div)) return rounded("div");
    // Halide's own flushes subnormals.
    return call->name == "trunc_f32" ? named("llvm.trunc.f32") : result;
  }
};

Stmt lower(const Stmt &kernel) {
  return NameRoundings().mutate(kernel);
}

// Left to itself, ptxas spills registers so that more blocks can run at once.
std::string finish(const std::string &ptx) {
  std::string code = ptx;
  const size_t body = code.find("\n{", code.find(".entry"));
  return code.insert(body, "\n.maxntid " + std::to_string(kThreads) + ", 1, 1\n.minnctapersm 1");
}

}  // namespace

// PTX for sm_80 also runs on every later GPU.
const Machine kCudaMachine = {"cuda-cuda_capability_80", 64, true, true, 8, 8, lower, finish};

}  // namespace widen::gpu
