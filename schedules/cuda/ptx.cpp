// CUDA's row, and the ways around the faults of Halide's and LLVM's PTX.
#include <cstring>

#include "generators/formats/blocks.h"
#include "generators/formats/byte_dot.h"
#include "generators/formats/conversions.h"
#include "generators/formats/fma.h"
#include "runtime/tables/gpu_program.h"
#include "schedules/cuda/mma.h"
#include "schedules/gpu/machine.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

Expr permute(const Expr &low, const Expr &high, const Expr &nibbles) {
  return Call::make(UInt(32), "llvm.nvvm.prmt", {low, high, nibbles}, Call::PureExtern);
}

// prmt picks among eight bytes, so a third one picks between the table's halves.
Expr look_up(const Expr &codes, const CodeTable &table) {
  const Expr pairs = with_value(codes, [](const Expr &word) { return word | word >> 4; });
  return with_value(permute(pairs, Expr(0U), Expr(0x4420U)), [&](const Expr &nibbles) {
    return permute(permute(Expr(table[0]), Expr(table[1]), nibbles & 0x7777),
                   permute(Expr(table[2]), Expr(table[3]), nibbles & 0x7777),
                   (nibbles & 0x8888) >> 1 | 0x3210);
  });
}

// LLVM and ptxas each fuse any plain multiply and add, strict or not, and LLVM divides
// approximately. Neither touches an instruction that names its rounding.
class NameRoundings : public IRMutator {
  using IRMutator::visit;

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
    if (call->name == kLookUpName) return look_up(operands[0], table_of(call));
    if (call->name == kByteDotName)
      return Call::make(Int(32), "llvm.nvvm.idp4a.s.s", {operands[1], operands[2], operands[0]},
                        Call::PureExtern);
    if (is_fma(call)) return named(single ? "llvm.fma.f32" : "llvm.fma.f64");
    if (call->is_intrinsic(Call::strict_sub)) {
      const Expr sign = make_const(UInt(call->type.bits()), uint64_t{1} << (call->type.bits() - 1));
      operands[1] = reinterpret(call->type, bits_of(operands[1]) ^ sign);
      return rounded("add");
    }
    if (call->is_intrinsic(Call::strict_add)) return rounded("add");
    if (call->is_intrinsic(Call::strict_mul)) return rounded("mul");
    if (call->is_intrinsic(Call::strict_div)) return rounded("div");
    // Halide's own flush subnormals, or are approximate.
    if (call->name == "sqrt_f32") return rounded("sqrt");
    return call->name == "trunc_f32" ? named("llvm.trunc.f32") : result;
  }
};

Stmt lower_for_ptx(const Stmt &kernel) {
  return NameRoundings().mutate(call_tensor_cores(kernel));
}

std::string finish_ptx(const std::string &module, bool in_place) {
  std::string ptx = inline_tensor_cores(module);
  // ld.global.nc is undefined for memory that the kernel writes.
  for (size_t at = 0; in_place && (at = ptx.find(".nc.", at)) != std::string::npos;)
    ptx.erase(at, strlen(".nc"));
  // Halide takes a block's shared memory to start at address 0. On sm_90 the first 1 KB is the
  // driver's, so each address becomes an index into a declared array, which ptxas places.
  for (size_t at = 0; (at = ptx.find(".shared.", at)) != std::string::npos;) {
    at = ptx.find('[', at);
    ptx.insert(at, "block_memory");
  }
  const size_t header_end = ptx.find('\n', ptx.find(".address_size"));
  return ptx.insert(header_end, "\n.extern .shared .align 16 .b8 block_memory[];");
}

// Left to itself, ptxas spills registers so that more blocks can run at once.
std::string with_launch_bounds(const std::string &code, int blocks) {
  std::string ptx = code;
  const size_t body = ptx.find("\n{", ptx.find(".entry"));
  return ptx.insert(body, "\n.maxntid " + std::to_string(kThreads) + ", 1, 1\n.minnctapersm " +
                              std::to_string(blocks));
}

}  // namespace

// PTX for sm_80 also runs on every later GPU. sm_86 has the least shared memory among those.
const Machine kCudaMachine = {.halide_features = "cuda-cuda_capability_80",
                              .index_bits = 64,
                              .has_dp4a = true,
                              .is_ieee = true,
                              .tile_rows = 8,
                              .tile_columns = 8,
                              .shared_bytes = 99 << 10,
                              .lower = lower_for_ptx,
                              .finish = finish_ptx,
                              .has_mma = true,
                              .has_words = true,
                              .unrolled_steps = 4,
                              .fit_blocks = with_launch_bounds};

// Halide's runtime gives a thread 64 registers, and a block 48 KB of shared memory.
const Machine kWholeCudaMachine = {"", 32, true, true, 4, 4, 48 << 10, lower_for_ptx, finish_ptx};

}  // namespace widen::gpu
