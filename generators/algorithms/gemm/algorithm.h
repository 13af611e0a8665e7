// The multiply-accumulate of every GEMM, for all types, forms and targets. It holds no schedule.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "Halide.h"

namespace widen {

// One product of a sum. Its k is step * group + member.
struct Term {
  Halide::Expr member, step, batch;
  size_t part = 0;  // of Products::parts
};

// An operand's value in one term, for the output at Products::at. It may be of any type that the
// accumulator holds, and if Products::padded, must be 0 where k is past the depth.
using Operand = std::function<Halide::Expr(const Term &)>;

struct Products {
  std::vector<Halide::Var> at;  // the coordinates of an output, in whatever tiling
  Operand a, b;
  Halide::Type accumulator;
  Halide::Expr depth, batches;
  // A 0 that the compiler cannot see. LLVM takes a block's sum to be finite, and would drop the
  // epilogue's tests for NaN if it knew what the total starts from.
  Halide::Expr zero;
  // What is known of the number of blocks. A lone block of integers spans all the batches.
  enum Blocks { kAnyNumber, kAtLeastOne, kOne } blocks = kAnyNumber;
  int block_length;
  int group = 1;
  bool padded = true;  // to whole groups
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

BlockSums multiply_accumulate(const Products &products, const std::string &name = "block_sum");
Total add_blocks(const Products &products, const BlockSums &blocks);

}  // namespace widen
