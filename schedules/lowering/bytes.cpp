#include "schedules/lowering/bytes.h"

#include "generators/formats/blocks.h"
#include "schedules/lowering/intrinsics.h"
#include "schedules/lowering/prefetch.h"

namespace widen {
namespace {

using namespace Halide;
using namespace Halide::Internal;

Expr host_of(const Parameter &buffer) {
  return Variable::make(Handle(), buffer.name(), buffer);
}

int constant_in(const Expr &value) {
  return static_cast<int>(as_const_int(scalar_in(value)).value());
}

// The same bits, in lanes of another type.
Expr as_lanes_of(Type element, const Expr &value) {
  const int lanes = value.type().lanes() * value.type().bits() / element.bits();
  return Reinterpret::make(element.with_lanes(lanes), value);
}

Expr lower_byte_products(Type type, const Arguments &args) {
  const auto dot = static_cast<ByteDot>(constant_in(args[0]));
  const Expr &start = args[1];
  const Expr &factor = args[2];
  const int lanes = type.lanes();
  const auto add_fours = [&](const Expr &values) {
    return VectorReduce::make(VectorReduce::Add, cast(Int(32, 4 * lanes), values), lanes);
  };
  Expr sum = dot == ByteDot::kSingleI16    ? make_zero(Int(16, 4 * lanes))
             : dot == ByteDot::kPairsOfI16 ? as_lanes_of(Int(16), start)
                                           : as_lanes_of(Int(32), start);
  for (size_t at = 3; at < args.size(); at += 2) {
    const Expr codes = as_lanes_of(takes_unsigned_codes(dot) ? UInt(8) : Int(8), args[at]);
    const Expr products =
        Call::make(Int(16, 4 * lanes), Call::widening_mul,
                   {codes, as_lanes_of(Int(8), args[at + 1])}, Call::PureIntrinsic);
    sum = Add::make(sum, dot == ByteDot::kSingleI16 ? products
                         : dot == ByteDot::kPairsOfI16
                             ? VectorReduce::make(VectorReduce::SaturatingAdd, products, 2 * lanes)
                             : add_fours(products));
  }
  if (dot == ByteDot::kSingleI16) sum = add_fours(sum) + as_lanes_of(Int(32), start);
  if (dot != ByteDot::kPairsOfI16) return sum * factor;
  const Expr low = as_lanes_of(UInt(32), factor) & 0xFFFF;
  const Expr weighted =
      Call::make(Int(32, 2 * lanes), Call::widening_mul,
                 {sum, as_lanes_of(Int(16), low | low << 16)}, Call::PureIntrinsic);
  return VectorReduce::make(VectorReduce::Add, weighted, lanes);
}

// In each four lanes, interleaves runs of `width` from the lower or the upper halves of two
// vectors.
Expr unpack(const Expr &first, const Expr &second, int width, int upper) {
  const int lanes = first.type().lanes();
  std::vector<int> sources(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const int in_half = width == 1 ? lane % 4 / 2 : lane % 2;
    sources[lane] = lane / 4 * 4 + 2 * upper + in_half + lane / width % 2 * lanes;
  }
  return Shuffle::make({first, second}, sources);
}

Expr lower_turned_word(Type type, const Arguments &args) {
  const std::string &name = scalar_in(args[0]).as<Variable>()->name;
  const auto scalar = [&](int at) { return cast<int64_t>(scalar_in(args[at])); };
  const int place = constant_in(args[5]);
  std::vector<Expr> lines;
  for (int line = 0; line < 4; ++line) {
    std::vector<Expr> loads;
    for (int lane = line; lane < type.lanes(); lane += 4) {
      const Expr first = min(scalar(3) + lane, scalar(2)) * scalar(1) + scalar(4);
      loads.push_back(as_lanes_of(
          UInt(32), Load::make(UInt(8, 16), name, Ramp::make(first, make_one(Int(64)), 16), {}, {},
                               const_true(16), {})));
    }
    lines.push_back(Shuffle::make_concat(loads));
  }
  return unpack(unpack(lines[0], lines[1], 1, place / 2), unpack(lines[2], lines[3], 1, place / 2),
                2, place % 2);
}

Expr lower_prefetching_byte(Type /*type*/, const Arguments &args) {
  return with_prefetch(args[0], scalar_in(args[1]).as<Variable>()->name, scalar_in(args[2]));
}

// Halide reaches neither pshufb nor tbl, so each bit of the index halves the candidates.
Expr lower_look_up(Type type, const Arguments &args) {
  const BlockFormat &format = block_format(constant_in(args[1]));
  return with_value(args[0], [&](const Expr &word) {
    std::vector<Expr> candidates;
    for (int index = 0; index < 16; ++index)
      candidates.push_back(
          make_const(UInt(8, 4 * type.lanes()), format.table[index] + format.centre));
    for (int bit = 0; bit < 4; ++bit) {
      const Expr is_set = as_lanes_of(Int(8), word << (7 - bit)) < 0;
      for (size_t at = 0; at < candidates.size() / 2; ++at)
        candidates[at] = select(is_set, candidates[2 * at + 1], candidates[2 * at]);
      candidates.resize(candidates.size() / 2);
    }
    return as_lanes_of(UInt(32), candidates[0]);
  });
}

}  // namespace

Expr byte_products(ByteDot dot, const std::vector<Expr> &codes, const std::vector<Expr> &q,
                   const Expr &start, const Expr &factor) {
  Arguments args = {static_cast<int>(dot), start, factor};
  for (size_t at = 0; at < codes.size(); ++at) args.insert(args.end(), {codes[at], q[at]});
  return Call::make(Int(32), "widen_byte_products", args, Call::PureExtern);
}

Expr turned_word(const ByteColumns &columns, const Expr &first, const Expr &lane, const Expr &at,
                 const Expr &place) {
  return Call::make(UInt(32), "widen_turned_word",
                    {host_of(columns.buffer), columns.stride, columns.last, first, at, place, lane},
                    Call::PureExtern);
}

Expr prefetching_byte(const Expr &value, const Parameter &buffer, const Expr &offset) {
  return Call::make(value.type(), "widen_prefetching_byte", {value, host_of(buffer), offset},
                    Call::PureExtern);
}

void lower_bytes(Halide::Pipeline &pipeline) {
  lower_calls(pipeline, {{"widen_byte_products", lower_byte_products},
                         {"widen_turned_word", lower_turned_word},
                         {"widen_prefetching_byte", lower_prefetching_byte},
                         {kLookUpName, lower_look_up}});
}

}  // namespace widen
