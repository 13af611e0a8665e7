// The sum of a product with quantize-a, for every block format and target. With A rounded to bytes
// q times a step, and B's weights as codes c times a scale plus an offset, each group of 32 k adds
//
//   sum(q[k] c[k]) (step scale) + (step sum(q[k])) offset
//
// or, if the offset has factors u, the same with sum(q[k] u[k]) in place of sum(q[k]).
// generators/formats rounds A and decodes B. A schedule says only where those values lie.
#pragma once

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/formats/byte_dot.h"
#include "runtime/tables/block_formats.h"

namespace widen {

// A word is four consecutive k.
inline constexpr int kGroupWords = kGroupLength / 4;

// A part of sum(q c) that a ByteDot can add without overflow.
struct Segment {
  int first_word, words;
  // It takes these bits of each unsigned code. Less the zero point, and times 2^shift, they are its
  // share of c.
  int shift, bits, zero_point;
  // Where the ByteDot takes the codes with their zero point: which of a group's corrections makes
  // up for that. Otherwise -1.
  int correction;
};

// The segments whose sums add up to a group's.
struct GroupSplit {
  GroupSplit(const BlockFormat &format, ByteDot instruction);

  ByteDot dot;
  std::vector<Segment> segments;
  int corrections = 0;

  // In which a lane keeps the sums of a segment.
  Halide::Type sums_type() const;
  // What the ByteDot takes for a word of unsigned codes.
  Halide::Expr operand(const Segment &segment, const Halide::Expr &codes) const;
  // -zero_point sum(q) as a u32, given the segment's sum of q for each byte of its words.
  Halide::Expr correction(const Segment &segment, const std::vector<Halide::Expr> &sums) const;
};

// A group's values for the output at Products::at. They may depend on `group` and `block`.
struct QuantizedOperands {
  const Halide::Var group{"group"}, block{"block"};  // the former counts within the latter

  struct OfSegment {
    Halide::Expr q, codes;            // its word-th word; the codes are a GroupSplit::operand
    Halide::Expr correction, factor;  // if the split, and the format, has such
  };
  std::function<OfSegment(const Segment &, const Halide::Expr &word)> of_segment;
  Halide::Expr step, scale;
  Halide::Expr sum_of_a, offset;  // only in a format with an offset
  // In place of sum_of_a, if the offset has factors: sum(q) and u of each half of the group, as
  // f32.
  std::array<Halide::Expr, 2> half_sums, offset_factors;
};

// QuantizedOperands::sum_of_a, from the i32 sum of q.
Halide::Expr sum_of_rounded(const Halide::Expr &step, const Halide::Expr &sum_of_q);

struct QuantizedSums {
  BlockSums blocks;                    // whose terms have one axis: the group
  std::vector<Halide::Func> segments;  // (at..., group, block), with an update over the words
};

// Takes the place of multiply_accumulate(). `whole_blocks` promises that the depth is a multiple of
// their length.
QuantizedSums accumulate_groups(const Products &products, const GroupSplit &split,
                                const QuantizedOperands &operands, bool whole_blocks);

}  // namespace widen
