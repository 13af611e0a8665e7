#include "schedules/lowering/intrinsics.h"

#include <map>
#include <stdexcept>

#include "schedules/lowering/prefetch.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

using Arguments = std::vector<Expr>;

// An argument that does not depend on the lane.
Expr scalar_in(const Expr &value) {
  const auto *broadcast = value.as<Broadcast>();
  return broadcast != nullptr ? scalar_in(broadcast->value) : value;
}

Expr host_of(const Parameter &buffer) {
  return Variable::make(Handle(), buffer.name(), buffer);
}

// Each word fills as many neighbouring lanes as it has members.
Expr lower_word_member(Type type, const Arguments &args) {
  const int members = args[0].type().bits() / type.bits();
  return Reinterpret::make(
      type, simplify(Shuffle::make_slice(args[0], 0, members, type.lanes() / members)));
}

Expr lower_word_of(Type type, const Arguments &args) {
  return Reinterpret::make(type, Shuffle::make_interleave(args));
}

Expr lower_line_as_words(Type type, const Arguments &args) {
  const auto *load = args[0].as<Load>();
  const auto *ramp = load != nullptr ? load->index.as<Ramp>() : nullptr;
  if (ramp == nullptr) throw std::logic_error("line_as_words needs a vector load");
  const int lanes = ramp->lanes * type.bits() / load->type.bits();
  return Reinterpret::make(
      type, Load::make(load->type.with_lanes(lanes), load->name, Ramp::make(ramp->base, 1, lanes),
                       {}, {}, const_true(lanes), load->alignment));
}

Expr lower_butterfly(Type type, const Arguments &args) {
  const int width = constant_in(args[2]);
  const int side = constant_in(args[3]);
  std::vector<int> sources(type.lanes());
  for (int lane = 0; lane < type.lanes(); ++lane) {
    sources[lane] = (lane & ~width) + side * width + ((lane & width) != 0 ? type.lanes() : 0);
  }
  return Shuffle::make({args[0], args[1]}, sources);
}

Expr lower_prefetching(Type /*type*/, const Arguments &args) {
  const Expr probe = scalar_in(args[1]);
  const auto *load = probe.as<Load>();
  if (load == nullptr) return args[0];
  return with_prefetch(args[0], load->name, cast<int64_t>(load->index) * load->type.bytes());
}

// In each 16 bytes, interleaves runs of `width` from the lower or the upper halves of two
// vectors.
Expr unpack(const Expr &first, const Expr &second, int width, int upper) {
  const int lanes = first.type().lanes();
  const int side = 16 / first.type().bytes();
  std::vector<int> sources(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const int in_half = lane % side / width / 2 * width + lane % width;
    sources[lane] = lane / side * side + side / 2 * upper + in_half + lane / width % 2 * lanes;
  }
  return Shuffle::make({first, second}, sources);
}

Expr lower_transposed_word(Type type, const Arguments &args) {
  const std::string &name = scalar_in(args[0]).as<Variable>()->name;
  const auto scalar = [&](int at) { return cast<int64_t>(scalar_in(args[at])); };
  const int place = constant_in(args[5]);
  const int side = 16 / type.bytes();
  std::vector<Expr> lines;
  for (int line = 0; line < side; ++line) {
    std::vector<Expr> loads;
    for (int lane = line; lane < type.lanes(); lane += side) {
      const Expr first = min(scalar(3) + lane, scalar(2)) * scalar(1) + scalar(4);
      loads.push_back(as_lanes_of(
          type.element_of(), Load::make(UInt(8, 16), name, Ramp::make(first, make_one(Int(64)), 16),
                                        {}, {}, const_true(16), {})));
    }
    lines.push_back(Shuffle::make_concat(loads));
  }
  for (int width = 1; width < side; width *= 2) {
    for (int at = 0; at < side / width / 2; ++at)
      lines[at] = unpack(lines[2 * at], lines[2 * at + 1], width, place / (side / width / 2) % 2);
  }
  return lines[0];
}

Expr lower_prefetching_byte(Type /*type*/, const Arguments &args) {
  return with_prefetch(args[0], scalar_in(args[1]).as<Variable>()->name, scalar_in(args[2]),
                       static_cast<Cache>(constant_in(args[3])));
}

class IntrinsicLowering : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Call *op) override {
    static const std::map<std::string, Expr (*)(Type, const Arguments &)> kLowerings = {
        {"widen_word_member", lower_word_member},          {"widen_word_of", lower_word_of},
        {"widen_line_as_words", lower_line_as_words},      {"widen_butterfly", lower_butterfly},
        {"widen_transposed_word", lower_transposed_word},  {"widen_prefetching", lower_prefetching},
        {"widen_prefetching_byte", lower_prefetching_byte}};
    const auto found = kLowerings.find(op->name);
    if (found == kLowerings.end()) return IRMutator::visit(op);
    return found->second(op->type, mutate_with_changes(op->args).first);
  }
};

}  // namespace

Expr word_member(const Expr &word, const Expr &member, Type type) {
  return Call::make(type, "widen_word_member", {word, member}, Call::PureExtern);
}

Expr word_of(const std::vector<Expr> &members) {
  const int bits = members[0].type().bits() * static_cast<int>(members.size());
  return Call::make(UInt(bits), "widen_word_of", members, Call::PureExtern);
}

Expr line_as_words(const Expr &element, int bits) {
  return Call::make(UInt(bits), "widen_line_as_words", {element}, Call::PureExtern);
}

Expr butterfly(const Expr &first, const Expr &second, int width, const Expr &side) {
  return Call::make(first.type(), "widen_butterfly", {first, second, width, side},
                    Call::PureExtern);
}

Expr alternating(const Expr &even, const Expr &odd, const Expr &lane) {
  return Call::make(even.type(), "widen_butterfly", {even, odd, 1, 0, lane}, Call::PureExtern);
}

Expr prefetching(const Expr &value, const Expr &probe) {
  return Call::make(value.type(), "widen_prefetching", {value, probe}, Call::PureExtern);
}

Expr transposed_word(const ByteColumns &columns, const Expr &first, const Expr &lane,
                     const Expr &at, const Expr &place, int bytes) {
  return Call::make(UInt(8 * bytes), "widen_transposed_word",
                    {host_of(columns.buffer), columns.stride, columns.last, first, at, place, lane},
                    Call::PureExtern);
}

Expr prefetching_byte(const Expr &value, const Parameter &buffer, const Expr &offset, Cache into) {
  return Call::make(value.type(), "widen_prefetching_byte",
                    {value, host_of(buffer), offset, static_cast<int>(into)}, Call::PureExtern);
}

void lower_intrinsics(Halide::Pipeline &pipeline) {
  pipeline.add_custom_lowering_pass(new IntrinsicLowering);
}

int constant_in(const Expr &value) {
  return static_cast<int>(as_const_int(scalar_in(value)).value());
}

Expr as_lanes_of(Type element, const Expr &value) {
  const int lanes = value.type().lanes() * value.type().bits() / element.bits();
  return Reinterpret::make(element.with_lanes(lanes), value);
}

}  // namespace widen
