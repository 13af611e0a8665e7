#include "schedules/lowering/intrinsics.h"

#include <stdexcept>
#include <utility>

#include "schedules/lowering/prefetch.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// Each word fills as many neighbouring lanes as it has members.
Expr lower_word_member(Type type, const Arguments &args) {
  const int group = args[0].type().bits() / type.bits();
  return Reinterpret::make(type,
                           simplify(Shuffle::make_slice(args[0], 0, group, type.lanes() / group)));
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
  const auto width = static_cast<int>(as_const_int(scalar_in(args[2])).value());
  const auto side = static_cast<int>(as_const_int(scalar_in(args[3])).value());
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

class CallLowering : public IRMutator {
 public:
  explicit CallLowering(std::map<std::string, Lowering> lowerings)
      : lowerings_(std::move(lowerings)) {}

 private:
  using IRMutator::visit;

  Expr visit(const Call *op) override {
    const auto found = lowerings_.find(op->name);
    if (found == lowerings_.end()) return IRMutator::visit(op);
    return found->second(op->type, mutate_with_changes(op->args).first);
  }

  const std::map<std::string, Lowering> lowerings_;
};

}  // namespace

Expr word_member(const Expr &word, const Expr &member, Type type) {
  return Call::make(type, "widen_word_member", {word, member}, Call::PureExtern);
}

Expr word_of(const std::vector<Expr> &members) {
  return Call::make(UInt(32), "widen_word_of", members, Call::PureExtern);
}

Expr line_as_words(const Expr &element) {
  return Call::make(UInt(32), "widen_line_as_words", {element}, Call::PureExtern);
}

Expr butterfly(const Expr &first, const Expr &second, int width, const Expr &side) {
  return Call::make(first.type(), "widen_butterfly", {first, second, width, side},
                    Call::PureExtern);
}

Expr prefetching(const Expr &value, const Expr &probe) {
  return Call::make(value.type(), "widen_prefetching", {value, probe}, Call::PureExtern);
}

void lower_calls(Halide::Pipeline &pipeline, std::map<std::string, Lowering> lowerings) {
  pipeline.add_custom_lowering_pass(new CallLowering(std::move(lowerings)));
}

Expr scalar_in(const Expr &value) {
  const auto *broadcast = value.as<Broadcast>();
  return broadcast != nullptr ? scalar_in(broadcast->value) : value;
}

void lower_intrinsics(Halide::Pipeline &pipeline) {
  lower_calls(pipeline, {{"widen_word_member", lower_word_member},
                         {"widen_word_of", lower_word_of},
                         {"widen_line_as_words", lower_line_as_words},
                         {"widen_butterfly", lower_butterfly},
                         {"widen_prefetching", lower_prefetching}});
}

}  // namespace widen
