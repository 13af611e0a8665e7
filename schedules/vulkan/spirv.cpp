// Vulkan's row, and the ways around the faults of Halide's SPIR-V.
#include <cstring>

#include "generators/formats/blocks.h"
#include "generators/formats/byte_dot.h"
#include "generators/formats/conversions.h"
#include "generators/formats/fma.h"
#include "schedules/gpu/machine.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// Halide has no way to ask for GLSL's fma, so mix stands in for it until finish_spirv().
constexpr const char *kFused = "mix";

Expr f64_constant(double value) {
  return Reinterpret::make(Float(64), make_const(UInt(64), reinterpret_bits<uint64_t>(value)));
}

// Leaves only what Halide's SPIR-V is right for, and what every driver computes alike.
class Legalize : public IRMutator {
  using IRMutator::visit;

  // Halide rounds these to f32.
  Expr visit(const FloatImm *constant) override {
    return constant->type.bits() == 64 ? f64_constant(constant->value) : constant;
  }

  // Its signed division shifts, and so has the fault below.
  Expr visit(const Div *quotient) override {
    if (!quotient->type.is_int()) return IRMutator::visit(quotient);
    return mutate(lower_euclidean_div(quotient->a, quotient->b));
  }

  // It makes the mask for a power of two in 32 bits.
  Expr visit(const Mod *remainder) override {
    const std::optional<int> bits = is_const_power_of_two_integer(remainder->b);
    if (bits) return mutate(remainder->a) & make_const(remainder->type, (uint64_t{1} << *bits) - 1);
    if (!remainder->type.is_int()) return IRMutator::visit(remainder);
    return mutate(lower_euclidean_mod(remainder->a, remainder->b));
  }

  // A driver may flush an f32 subnormal in a conversion, so those go by way of integers.
  Expr visit(const Cast *conversion) override {
    const Type from = conversion->value.type();
    const Type to = conversion->type;
    if (!from.is_float() || !to.is_float() || from == to) return IRMutator::visit(conversion);
    return with_value(mutate(conversion->value), [&](const Expr &value) {
      const Expr bits = bits_of(value);
      const Expr magnitude = bits & (bits.type().max() >> 1);
      const Expr sign = cast(UInt(to.bits()), bits >> (from.bits() - 1)) << (to.bits() - 1);
      const Expr least = to.bits() == 64 ? bits_of(0x1p-126F) : bits_of(f64_constant(0x1p-126));
      // Beside 2^-97, the last place of an f64 is worth one subnormal step of an f32.
      const Expr tiny =
          to.bits() == 64
              ? bits_of(cast<double>(magnitude) * f64_constant(0x1p-149))
              : cast<uint32_t>(bits_of(reinterpret<double>(magnitude) + f64_constant(0x1p-97)));
      return reinterpret(to,
                         select(magnitude < least, tiny | sign, bits_of(Cast::make(to, value))));
    });
  }

  // It shifts signed integers as if they had no sign.
  Expr shift_right(const Expr &shifted, const Expr &count) {
    return with_value(shifted, [&](const Expr &value) {
      const Type bits = UInt(value.type().bits());
      const Expr sign = select(value < 0, bits.max(), make_zero(bits));
      return reinterpret(value.type(), ((bits_of(value) ^ sign) >> cast(bits, count)) ^ sign);
    });
  }

  // Adding +0 only turns -0 into +0, and lavapipe drops it.
  static Expr plus_zero(const Expr &value) {
    return with_value(bits_of(value), [&](const Expr &bits) {
      return reinterpret(value.type(), select(bits << 1 == 0, make_zero(bits.type()), bits));
    });
  }

  // On a CPU without AVX-512, lavapipe truncates an f64 that it should round.
  static Expr round_f64(const Expr &value) {
    return with_value(bits_of(value), [](const Expr &bits) {
      const auto code = [](double of) {
        return make_const(UInt(64), reinterpret_bits<uint64_t>(of));
      };
      const Expr magnitude = bits & ~code(-0.0);
      const Expr dropped = (1075 - (magnitude >> 52)) & 63;
      const Expr fraction = (make_one(UInt(64)) << dropped) - 1;
      const Expr rounded = (magnitude + (fraction >> 1) + (magnitude >> dropped & 1)) & ~fraction;
      const Expr whole = select(magnitude <= code(0.5), code(0), magnitude < code(1), code(1),
                                magnitude < code(0x1p52), rounded, magnitude);
      return reinterpret<double>(whole | (bits & code(-0.0)));
    });
  }

  static Expr look_up(const Expr &word, const CodeTable &table) {
    return with_value(word, [&](const Expr &codes) {
      Expr found = make_zero(UInt(32));
      for (int at = 0; at < 32; at += 8) {
        const Expr code = codes >> at & 15;
        const Expr four = select(code < 8, select(code < 4, Expr(table[0]), Expr(table[1])),
                                 select(code < 12, Expr(table[2]), Expr(table[3])));
        found = found | (four >> (code & 3) * 8 & 255) << at;
      }
      return found;
    });
  }

  static Expr byte_dot(Expr sum, const Expr &codes, const Expr &bytes) {
    const auto byte = [](const Expr &word, int at) {
      return cast<int32_t>(reinterpret<int8_t>(cast<uint8_t>(word >> at)));
    };
    for (int at = 0; at < 32; at += 8) sum += byte(codes, at) * byte(bytes, at);
    return common_subexpression_elimination(sum);
  }

  Expr visit(const Call *call) override {
    if (call->name == kByteDotName)
      return mutate(byte_dot(call->args[0], call->args[1], call->args[2]));
    if (call->name == kLookUpName) return look_up(mutate(call->args[0]), table_of(call));
    if (is_fma(call))
      return Call::make(call->type, kFused, mutate_with_changes(call->args).first,
                        Call::PureExtern);
    if (call->is_intrinsic(Call::round) && call->type == Float(64))
      return mutate(round_f64(call->args[0]));
    for (int at = 0; at < 2 && call->is_intrinsic(Call::strict_add); ++at) {
      if (is_const_zero(call->args[at])) return plus_zero(mutate(call->args[1 - at]));
    }
    if (call->is_intrinsic(Call::shift_right) && call->type.is_int()) {
      return shift_right(mutate(call->args[0]), mutate(call->args[1]));
    }
    // It cannot nest branches in an expression. An absent tensor is bound to something readable.
    if (call->is_intrinsic(Call::if_then_else)) {
      return mutate(Select::make(call->args[0], call->args[1], call->args[2]));
    }
    const Expr lowered = call->is_intrinsic() ? lower_intrinsic(call) : Expr();
    return lowered.defined() ? mutate(common_subexpression_elimination(lowered))
                             : IRMutator::visit(call);
  }
};

using Words = std::vector<uint32_t>;

// Restores each fma, forbids the driver to split one or to fuse or reorder any other operation, and
// says which buffers may alias. The SPIR-V follows a header of Halide's, which starts with its own
// length.
void finish_kernel(Words &words, bool in_place) {
  enum : uint32_t { kOpExtInst = 12, kOpDecorate = 71 };
  enum : uint32_t { kOpFAdd = 129, kOpFSub = 131, kOpFMul = 133, kOpFDiv = 136 };
  enum : uint32_t { kAliased = 20, kBinding = 33, kNoContraction = 42 };
  enum : uint32_t { kHeaderWords = 5, kFMix = 46, kFma = 50 };
  Words decorations;
  const auto decorate = [&](uint32_t id, uint32_t decoration) {
    decorations.insert(decorations.end(), {3 << 16 | kOpDecorate, id, decoration});
  };
  size_t last_decoration = 0;
  for (size_t at = words[0] + kHeaderWords; at < words.size(); at += words[at] >> 16) {
    const uint32_t operation = words[at] & 0xFFFF;
    if (operation == kOpDecorate) {
      last_decoration = at;
      if (in_place && words[at + 2] == kBinding) decorate(words[at + 1], kAliased);
    }
    const bool is_fused = operation == kOpExtInst && words[at + 4] == kFMix;
    if (is_fused) words[at + 4] = kFma;
    if (is_fused || operation == kOpFAdd || operation == kOpFSub || operation == kOpFMul ||
        operation == kOpFDiv) {
      decorate(words[at + 2], kNoContraction);
    }
  }
  words.insert(words.begin() + last_decoration, decorations.begin(), decorations.end());
}

Stmt lower_for_spirv(const Stmt &kernel) {
  return Legalize().mutate(kernel);
}

// A module is a count of kernels; for each its bytes, the words of its name and that name; and
// then the kernels.
std::string finish_spirv(const std::string &module, bool in_place) {
  Words given(module.size() / sizeof(uint32_t));
  memcpy(given.data(), module.data(), given.size() * sizeof(uint32_t));
  std::vector<size_t> size_places;
  size_t at = 1;
  for (; size_places.size() < given[0]; at += 2 + given[at + 1]) size_places.push_back(at);
  Words words(given.begin(), given.begin() + at);
  for (const size_t place : size_places) {
    Words kernel(given.begin() + at, given.begin() + at + given[place] / sizeof(uint32_t));
    at += kernel.size();
    finish_kernel(kernel, in_place);
    words[place] = kernel.size() * sizeof(uint32_t);
    words.insert(words.end(), kernel.begin(), kernel.end());
  }
  return {reinterpret_cast<const char *>(words.data()), words.size() * sizeof(uint32_t)};
}

}  // namespace

// lavapipe and many mobile GPUs have 32 KB of shared memory.
const Machine kVulkanMachine = {
    .halide_features = "vulkan-vk_int8-vk_int16-vk_int64-vk_float64-vk_v12",
    .index_bits = 32,
    .tile_rows = 4,
    .tile_columns = 4,
    .shared_bytes = 32 << 10,
    .lower = lower_for_spirv,
    .finish = finish_spirv,
    .code_start = "\x03\x02\x23\x07"};

}  // namespace widen::gpu
