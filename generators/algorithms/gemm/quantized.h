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
};

// How a target finds a group's sum(q c).
struct GroupSplit {
  enum Method {
    kDirect,
    // Two words at once, for two rows and two columns. The schedule lays out the lanes for that.
    kByMatrices,
    // These are for codes that would saturate the ByteDot. One factor gives the other its sign:
    kBySigns,
    // Or, by Winograd's identity, which takes half the multiplies but needs q and c as i16:
    //   q0 c0 + q1 c1 = (q0 + c1) (q1 + c0) - q0 q1 - c0 c1
    kByPairs,
  };

  // For one row, neither matrices, c0 c1 nor folding would pay.
  GroupSplit(const BlockFormat &format, ByteDot instruction, bool one_row = false);

  const BlockFormat &format;
  Method method = kDirect;
  ByteDot dot;
  std::vector<Segment> segments;
  bool folds = false;  // the factors into the codes, which still fit a byte
  int zero_point;      // of the codes that are multiplied

  // Whether each segment's sums start from a correction, which takes out what is no part of them.
  bool corrects() const { return dot.unsigned_codes && format.zero_point != 0; }
  int corrections() const { return corrects() ? static_cast<int>(segments.size()) : 0; }
  // If it folds: a word of the format's unsigned codes, as they are multiplied.
  Halide::Expr folded(const Halide::Expr &codes, const Halide::Expr &factor) const;
  // In which a lane keeps the sums of a segment.
  Halide::Type sums_type() const;
  // With kDirect: -zero_point sum(q) as a u32, given the segment's sum of q for each byte of its
  // words.
  Halide::Expr correction(const std::vector<Halide::Expr> &sums) const;
  // With kByPairs, it takes away the sum of these over the words. Each takes a word's even and its
  // odd bytes.
  Halide::Expr excess_of_q(const Halide::Expr &even, const Halide::Expr &odd) const;
  static Halide::Expr excess_of_codes(const Halide::Expr &even, const Halide::Expr &odd);
};

// A group's values for the output at Products::at. They may depend on `group` and `block`.
struct QuantizedOperands {
  const Halide::Var group{"group"}, block{"block"};  // the former counts within the latter

  // A word of a segment. With kByPairs, its even bytes as i16; the odd ones are kGroupWords further
  // on.
  using Words = std::function<Halide::Expr(const Halide::Expr &word)>;
  struct OfSegment {
    Words q, codes;                   // the latter are unsigned or not, as the split's ByteDot says
    Halide::Expr correction, factor;  // if the split, and the format, has such
  };
  std::function<OfSegment(const Segment &)> of_segment;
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
