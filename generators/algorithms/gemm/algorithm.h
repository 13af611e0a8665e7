// All the arithmetic of a GEMM up to its epilogue, for every type, order and target. A schedule
// says only where the operands lie, and in which coordinates.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "Halide.h"
#include "generators/algorithms/gemm/inputs.h"

namespace widen {

// One product of a sum. Its k is step * step_length + member.
struct Term {
  Halide::Expr member, step, batch;
  size_t part = 0;  // of Products::parts
};

// An operand's value in one term, for the output at Products::at. It may be of any type that the
// accumulator holds, and if Products::padded, must be 0 where k is past the depth.
using Operand = std::function<Halide::Expr(const Term &)>;

struct Products {
  Products(const Spec &spec, const Halide::Expr &k, const Halide::Expr &batch_count,
           const Halide::Expr &opaque_zero);
  explicit Products(const GemmInputs &inputs);

  Halide::Type accumulator;
  Halide::Expr depth, batches;
  // A 0 that the compiler cannot see. LLVM would drop the epilogue's tests for NaN if it knew what
  // the total starts from.
  Halide::Expr zero;
  int block_length;

  std::vector<Halide::Var> at;  // the coordinates of an output, in whatever tiling
  Operand a, b;
  // What is known of the number of blocks. A lone block of integers spans all the batches.
  enum Blocks { kAnyNumber, kAtLeastOne, kOne } blocks = kAnyNumber;
  int step_length = 1;
  bool padded = true;             // to whole steps
  int steps_together = 1;         // and to a multiple of this many steps, which are then all taken
  bool skips_minus_zero = false;  // A is not below 0, and where it is -0, B counts as 0
  // Conditions that split the outputs into disjoint parts, so that each can have its own loops.
  std::vector<Halide::Expr> parts = {Halide::Internal::const_true()};
  // If the operands are offset integers: what makes a block's sum right again, modulo 2^32.
  std::function<Halide::Expr(const Halide::Expr &block, const Halide::Expr &batch)> correction = {};
};

struct BlockSums {
  Halide::Func sums;                // (at..., block, batch), with an update for each part
  std::vector<Halide::RDom> terms;  // (member, step in the block[, batch]), for each part
};

struct Total {
  Halide::Func total;   // (at...)
  Halide::RDom blocks;  // (block, batch)
  Halide::Type accumulator;

  Halide::Expr operator()(const std::vector<Halide::Expr> &at) const {
    return Halide::cast(accumulator, total(at));
  }
};

// An element of A or B in `type`, less its zero point if that is defined.
Halide::Expr centred(const Conversions &conversions, widen_type from, const Halide::Expr &stored,
                     const Halide::Expr &zero_point, Halide::Type type);

// The same for an integer that is a float already. Those that have a zero point are short enough
// for this to be exact.
Halide::Expr centred(const Halide::Expr &widened, const Halide::Expr &zero_point);

// Operands that are multiplied as they are stored, `count` of each. A sum is undefined where the
// other operand has no zero point.
struct Uncentred {
  Halide::Expr count, a_zero, b_zero, sum_of_a, sum_of_b;
};
// What their product's sum lacks, modulo 2^32.
Halide::Expr zero_point_correction(const Uncentred &operands);

// The fixed order is these two.
BlockSums multiply_accumulate(const Products &products, const std::string &name = "block_sum");
Total add_blocks(const Products &products, const BlockSums &blocks);

struct LaneSums {
  BlockSums blocks;
  Total lanes;
  std::vector<Halide::Func> folds;  // (at...), with ever fewer lanes; the last has one
};
// order=any. The first coordinate is the lane. Operands must be 0 past the depth.
LaneSums sum_in_lanes(Products products, int lanes);

// Of a stage that has a value past the output's edges too.
inline constexpr const char *kEndlessName = "endless_sum";

struct PlainGemm {
  Halide::Func block_sums, sum;  // the second is (n, m), and is used only `in_stages`
};
// Defines out(n, m) in its own coordinates. With `in_stages`, the widened operands and the sum are
// Funcs of their own, in which the last row and column repeat.
PlainGemm define_plain_gemm(const GemmInputs &inputs, Halide::Func out, bool in_stages);

}  // namespace widen
