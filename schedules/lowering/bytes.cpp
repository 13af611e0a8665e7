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

Expr add_fours(const Expr &values) {
  const int lanes = values.type().lanes();
  return VectorReduce::make(VectorReduce::Add, cast(Int(32, lanes), values), lanes / 4);
}

Expr lower_byte_products(Type type, const Arguments &args) {
  const auto dot = static_cast<ByteDot>(constant_in(args[0]));
  const Expr codes = as_lanes_of(takes_unsigned_codes(dot) ? UInt(8) : Int(8), args[2]);
  Expr products = Call::make(Int(16, 4 * type.lanes()), Call::widening_mul,
                             {codes, as_lanes_of(Int(8), args[3])}, Call::PureIntrinsic);
  if (dot == ByteDot::kPairsOfI16) {
    products = VectorReduce::make(VectorReduce::SaturatingAdd, products, 2 * type.lanes());
  } else if (dot != ByteDot::kSingleI16) {
    products = add_fours(products);
  }
  return as_lanes_of(type.element_of(),
                     Add::make(as_lanes_of(products.type().element_of(), args[1]), products));
}

Expr lower_byte_total(Type type, const Arguments &args) {
  const auto dot = static_cast<ByteDot>(constant_in(args[0]));
  const Expr &sums = args[1];
  const Expr &factor = args[2];
  if (dot == ByteDot::kSingleI16) return add_fours(as_lanes_of(Int(16), sums)) * factor;
  if (dot != ByteDot::kPairsOfI16) return as_lanes_of(Int(32), sums) * factor;
  const Expr low = as_lanes_of(UInt(32), factor) & 0xFFFF;
  const Expr weighted = Call::make(
      Int(32, 2 * type.lanes()), Call::widening_mul,
      {as_lanes_of(Int(16), sums), as_lanes_of(Int(16), low | low << 16)}, Call::PureIntrinsic);
  return VectorReduce::make(VectorReduce::Add, weighted, type.lanes());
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

Expr lower_turned_word(Type type, const Arguments &args) {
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
  return with_prefetch(args[0], scalar_in(args[1]).as<Variable>()->name, scalar_in(args[2]));
}

// kDoubledE2m1 rises by 1, from 4 on by 2, and from 6 on by 4. Bit 3 is the sign.
Expr doubled_e2m1(const Expr &index, int centre) {
  const auto above = [](const Expr &value, int floor) {
    return Call::make(value.type(), Call::saturating_sub, {value, make_const(value.type(), floor)},
                      Call::PureIntrinsic);
  };
  const Expr low = index & 7;
  const Expr magnitude = low + above(low, 4) + select(low == 7, make_const(low.type(), 2), 0);
  return select(as_lanes_of(Int(8), index) > 7, centre - magnitude, centre + magnitude);
}

// Halide reaches neither pshufb nor tbl, so each bit of the index halves the candidates.
Expr lower_look_up(Type type, const Arguments &args) {
  const BlockFormat &format = block_format(constant_in(args[1]));
  return with_value(args[0], [&](const Expr &word) {
    if (format.table == kDoubledE2m1)
      return as_lanes_of(UInt(32), doubled_e2m1(as_lanes_of(UInt(8), word), format.centre));
    std::vector<Expr> candidates(16);
    for (int index = 0; index < 16; ++index)
      candidates[index] =
          make_const(UInt(8, 4 * type.lanes()), format.table[index] + format.centre);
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

Expr add_byte_products(ByteDot dot, const Expr &sums, const Expr &codes, const Expr &q) {
  return Call::make(sums.type(), "widen_byte_products", {static_cast<int>(dot), sums, codes, q},
                    Call::PureExtern);
}

Expr byte_total(ByteDot dot, const Expr &sums, const Expr &factor) {
  return Call::make(Int(32), "widen_byte_total", {static_cast<int>(dot), sums, factor},
                    Call::PureExtern);
}

Expr turned_word(const ByteColumns &columns, const Expr &first, const Expr &lane, const Expr &at,
                 const Expr &place, int bytes) {
  return Call::make(UInt(8 * bytes), "widen_turned_word",
                    {host_of(columns.buffer), columns.stride, columns.last, first, at, place, lane},
                    Call::PureExtern);
}

Expr prefetching_byte(const Expr &value, const Parameter &buffer, const Expr &offset) {
  return Call::make(value.type(), "widen_prefetching_byte", {value, host_of(buffer), offset},
                    Call::PureExtern);
}

void lower_bytes(Halide::Pipeline &pipeline) {
  lower_calls(pipeline, {{"widen_byte_products", lower_byte_products},
                         {"widen_byte_total", lower_byte_total},
                         {"widen_turned_word", lower_turned_word},
                         {"widen_prefetching_byte", lower_prefetching_byte},
                         {kLookUpName, lower_look_up}});
}

}  // namespace widen
