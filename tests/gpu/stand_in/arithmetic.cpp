// The instructions that touch only registers.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "tests/gpu/stand_in/block.h"

namespace widen::ptx {
namespace {

using Bits = uint64_t;
__extension__ using Wide = __int128;

[[noreturn]] void unknown() {
  throw std::runtime_error("an unknown instruction");
}

// result = operation(a, b, c) in each active thread. Operands that it lacks repeat the last.
template <typename Operation>
Action each(const Statement &statement, Operation operation) {
  int slots[4];
  for (size_t at = 0; at < 4; ++at) {
    slots[at] = statement.operands[std::min(at, statement.operands.size() - 1)].at(0);
  }
  return [slots, operation](Block &block) {
    Bits *result = block.slot(slots[0]);
    const Bits *a = block.slot(slots[1]), *b = block.slot(slots[2]);
    const Bits *c = block.slot(slots[3]);
    for (const int at : block.active) result[at] = operation(a[at], b[at], c[at]);
  };
}

#define WIDEN_EACH(expression)                                                                  \
  each(statement,                                                                               \
       [=]([[maybe_unused]] Bits a, [[maybe_unused]] Bits b, [[maybe_unused]] Bits c) -> Bits { \
         return expression;                                                                     \
       })

template <typename Float>
Float as(Bits bits) {
  Float value;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

// A GPU gives one NaN, whatever went in.
template <typename Float>
Bits bits_of(Float value) {
  if (std::isnan(value)) return ~Bits{0} >> (65 - 8 * sizeof(value));
  Bits bits = 0;
  memcpy(&bits, &value, sizeof(value));
  return bits;
}

Bits to_half(long double value) {
  if (std::isnan(value)) return 0x7FFF;
  const long double magnitude = std::min(std::abs(value), 65536.0L);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  const auto steps = static_cast<Bits>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return (std::signbit(value) ? 0x8000 : 0) | (((exponent + 14) << 10) + steps);
}

Wide integer(Type type, Bits bits) {
  return type.kind == 's' ? Wide{static_cast<int64_t>(type.read(bits))} : Wide{type.read(bits)};
}

// A long double holds every value of every type.
long double value_of(Type type, Bits bits) {
  if (type.kind == 's') return static_cast<int64_t>(type.read(bits));
  if (type.kind != 'f') return type.read(bits);
  return type.bits == 16 ? from_half(bits) : type.bits == 32 ? as<float>(bits) : as<double>(bits);
}

Bits converted(long double value, Type to, Type from) {
  if (to.kind == 'f') {
    return to.bits == 16   ? to_half(value)
           : to.bits == 32 ? bits_of(static_cast<float>(value))
                           : bits_of(static_cast<double>(value));
  }
  if (std::isnan(value)) return from.bits == 64 || to.bits == 64 ? Bits{1} << (to.bits - 1) : 0;
  const long double end = std::ldexp(1.0L, to.bits - (to.kind == 's' ? 1 : 0));
  return static_cast<Wide>(std::clamp(value, to.kind == 's' ? -end : 0, end - 1));
}

Action convert(const Statement &statement, const std::string &mode) {
  const Type to = statement.types.at(0);
  const Type from = statement.types.at(1);
  if (to.kind != 'f' && from.kind != 'f' && mode.empty()) return WIDEN_EACH(to.read(from.read(a)));
  if (mode == "rni") return WIDEN_EACH(converted(std::nearbyint(value_of(from, a)), to, from));
  if (mode == "rzi") return WIDEN_EACH(converted(std::trunc(value_of(from, a)), to, from));
  if (mode == "rn" || mode.empty()) return WIDEN_EACH(converted(value_of(from, a), to, from));
  unknown();
}

Action compare(const Statement &statement, std::string relation) {
  // A bit each for less, equal, greater and unordered.
  static const std::map<std::string, int> kRelations = {
      {"lt", 1}, {"eq", 2}, {"le", 3}, {"gt", 4}, {"ne", 5}, {"ge", 6}, {"num", 7}, {"nan", 8}};
  const bool or_unordered = relation.back() == 'u';
  if (or_unordered) relation.pop_back();
  if (kRelations.count(relation) == 0) unknown();
  const auto holds = [accepted = kRelations.at(relation) | (or_unordered ? 8 : 0)](auto a, auto b) {
    return (accepted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
  };
  const Type type = statement.types.at(0);
  if (type.kind == 'f') return WIDEN_EACH(holds(value_of(type, a), value_of(type, b)));
  return WIDEN_EACH(holds(integer(type, a), integer(type, b)));
}

// An operation that names no rounding is left unknown, since ptxas could fuse it.
template <typename Float>
Action in_floats(const Statement &statement, const std::string &name) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Float) - 1);
  if (name == "add.rn") return WIDEN_EACH(bits_of(as<Float>(a) + as<Float>(b)));
  if (name == "sub.rn") return WIDEN_EACH(bits_of(as<Float>(a) - as<Float>(b)));
  if (name == "mul.rn") return WIDEN_EACH(bits_of(as<Float>(a) * as<Float>(b)));
  if (name == "div.rn") return WIDEN_EACH(bits_of(as<Float>(a) / as<Float>(b)));
  if (name == "sqrt.rn") return WIDEN_EACH(bits_of(std::sqrt(as<Float>(a))));
  if (name == "rcp.rn") return WIDEN_EACH(bits_of(1 / as<Float>(a)));
  if (name == "fma.rn")
    return WIDEN_EACH(bits_of(std::fma(as<Float>(a), as<Float>(b), as<Float>(c))));
  if (name == "min") return WIDEN_EACH(bits_of(std::fmin(as<Float>(a), as<Float>(b))));
  if (name == "max") return WIDEN_EACH(bits_of(std::fmax(as<Float>(a), as<Float>(b))));
  if (name == "neg") return WIDEN_EACH(bits_of(-as<Float>(a)));
  if (name == "abs") return WIDEN_EACH(bits_of(std::abs(as<Float>(a))));
  if (name == "copysign") return WIDEN_EACH((a & kSign) | (b & ~kSign));
  unknown();
}

Bits permute(Bits a, Bits b, Bits selectors) {
  const Bits bytes = b << 32 | static_cast<uint32_t>(a);
  Bits result = 0;
  for (int at = 0; at < 4; ++at, selectors >>= 4) {
    const auto byte = static_cast<int8_t>(bytes >> 8 * (selectors & 7));
    result |= Bits{static_cast<uint8_t>((selectors & 8) != 0 ? byte >> 7 : byte)} << 8 * at;
  }
  return result;
}

Bits dot(Type first, Type second, Bits a, Bits b, Bits sum) {
  first.bits = second.bits = 8;
  for (int at = 0; at < 32; at += 8) sum += first.read(a >> at) * second.read(b >> at);
  return sum;
}

Bits shift_right(Type type, Bits value, uint32_t count) {
  return integer(type, value) >> std::min<uint32_t>(count, type.bits);
}

Bits extract(Type type, Bits value, uint8_t first, uint8_t count) {
  const Type field{type.kind, std::min<int>(count, type.bits)};
  return count == 0 ? 0 : field.read(shift_right(type, value, first));
}

Bits high_half(Type type, Bits a, Bits b) {
  __extension__ using Product = unsigned __int128;
  return static_cast<Product>(integer(type, a)) * integer(type, b) >> type.bits;
}

Action in_integers(const Statement &statement, const std::string &name) {
  const Type type = statement.types.at(0);
  const auto of = [type](Bits bits) { return integer(type, bits); };
  if (name == "add") return WIDEN_EACH(a + b);
  if (name == "sub") return WIDEN_EACH(a - b);
  if (name == "neg") return WIDEN_EACH(-a);
  if (name == "abs") return WIDEN_EACH(of(a) < 0 ? -a : a);
  if (name == "and") return WIDEN_EACH(a & b);
  if (name == "or") return WIDEN_EACH(a | b);
  if (name == "xor") return WIDEN_EACH(a ^ b);
  if (name == "not") return WIDEN_EACH(~a);
  if (name == "min") return WIDEN_EACH(std::min(of(a), of(b)));
  if (name == "max") return WIDEN_EACH(std::max(of(a), of(b)));
  if (name == "mul.lo" || name == "mul.wide") return WIDEN_EACH(type.read(a) * type.read(b));
  if (name == "mad.lo" || name == "mad.wide") return WIDEN_EACH(type.read(a) * type.read(b) + c);
  if (name == "mul.hi") return WIDEN_EACH(high_half(type, a, b));
  if (name == "div") return WIDEN_EACH(of(b) == 0 ? -1 : of(a) / of(b));
  if (name == "rem") return WIDEN_EACH(of(b) == 0 ? -1 : of(a) % of(b));
  if (name == "shl") return WIDEN_EACH(static_cast<uint32_t>(b) < 64 ? a << (b & 63) : 0);
  if (name == "shr") return WIDEN_EACH(shift_right(type, a, b));
  if (name == "bfe") return WIDEN_EACH(extract(type, a, b, c));
  if (name == "prmt") return WIDEN_EACH(permute(a, b, c));
  if (name == "dp4a") {
    const Type second = statement.types.at(1);
    return WIDEN_EACH(dot(type, second, a, b, c));
  }
  unknown();
}

// Joins a {vector} into one register, or splits one.
Action move_parts(const Statement &statement) {
  const bool joins = statement.operands[0].size() == 1;
  const std::vector<int> &parts = statement.operands[joins ? 1 : 0];
  const Type part{'b', statement.types.at(0).bits / static_cast<int>(parts.size())};
  return [joins, parts, part, whole = statement.operands[joins ? 0 : 1][0]](Block &block) {
    for (const int thread : block.active) {
      Bits joined = 0;
      for (size_t at = 0; at < parts.size(); ++at) {
        Bits &own = block.slot(parts[at])[thread];
        if (!joins) own = block.slot(whole)[thread] >> at * part.bits;
        joined |= part.read(own) << at * part.bits;
      }
      block.slot(whole)[thread] = joined;
    }
  };
}

}  // namespace

double from_half(uint64_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(1024 + fraction, exponent - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

Action arithmetic(const Statement &statement) {
  std::string mode;
  for (const std::string &each : statement.modifiers) mode += (mode.empty() ? "" : ".") + each;
  const std::string name = statement.name + (mode.empty() ? "" : ".") + mode;
  for (const Type &type : statement.types) {
    if (type.kind == 'h' || type.kind == 't') unknown();
  }
  if (statement.types.empty() || statement.operands.size() < 2) unknown();
  if (statement.operands[0].size() + statement.operands[1].size() > 2) {
    return name == "mov" ? move_parts(statement) : (unknown(), Action());
  }
  if (name == "mov" || name == "ld.param" || name == "cvta.to.global") {
    const Type type = statement.types[0];
    return WIDEN_EACH(type.read(a));
  }
  if (name == "selp") return WIDEN_EACH((c & 1) != 0 ? a : b);
  if (statement.name == "cvt") return convert(statement, mode);
  if (statement.name == "setp") return compare(statement, mode);
  const Type type = statement.types[0];
  if (type.kind != 'f') return in_integers(statement, name);
  if (type.bits == 16 && name == "abs") return WIDEN_EACH(a & 0x7FFF);
  if (type.bits == 16) unknown();
  return type.bits == 32 ? in_floats<float>(statement, name) : in_floats<double>(statement, name);
}

}  // namespace widen::ptx
