// Rounding floats to small integers, one group at a time.
#pragma once

#include "generators/formats/conversions.h"
#include "runtime/tables/block_formats.h"

namespace widen {

// The stages that all such roundings share.
struct Groups {
  // `read` gives a stored element of a row.
  Groups(const Conversions &conversions, widen_type type,
         const std::function<Halide::Expr(const Halide::Expr &k, const Halide::Expr &row)> &read);

  const Halide::Var k{"k"}, group{"group"}, row{"row"};
  const Halide::RDom each{0, kGroupLength, "each"};
  Halide::Func values{"values"};    // (k in the group, group, row), as f32
  Halide::Func largest{"largest"};  // (group, row): the bits of a magnitude, among which NaN wins
  Halide::Func q{"q"};              // like the values, as i32
  Halide::Func step{"step"};        // (group, row): what one unit of q is worth
  // What else is worked out once for a group. A reduction runs over `each`.
  std::vector<Halide::Func> others;
};

// Defines q and the step as quantize-a does.
void round_to_bytes(Groups &groups);

// Defines them for a format that is_written.
void round_to_format(Groups &groups, const BlockFormat &format);
// Then this is a byte of the group's record.
Halide::Expr record_byte(const Groups &groups, const Conversions &conversions,
                         const BlockFormat &format, const Halide::Expr &at,
                         const Halide::Expr &group, const Halide::Expr &row);

}  // namespace widen
