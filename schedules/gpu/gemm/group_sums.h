// The sums of one block's tile with quantize-a. A step is a group of 32 k, whose exact products
// are scaled into the block's sum.
//
//   tiled                                        few-rows: one row, by weights from memory
//     for each chunk of groups                     for each chunk of a thread's column and block
//       decode B into shared memory, beside A        decode it into registers
//       for each group: mma, if any                  for each group: dp4a
#pragma once

#include "generators/algorithms/gemm/quantized.h"
#include "schedules/gpu/gemm/totals.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// The kernel that runs first. Each thread rounds one group of A.
std::pair<int, int> schedule_rounding(Kernel &kernel);

class GroupSums : TileTotals {
 public:
  GroupSums(Kernel &kernel, const GemmTile &tile);

  // As those of TileSums.
  Halide::Expr operator()(const Halide::Expr &column, const Halide::Expr &row) const;
  void schedule(const Halide::LoopLevel &block);

 private:
  // Of a row or a column in one group: words of signed bytes, and a pair of 32-bit factors.
  struct Packed {
    Halide::Func words, factors;
  };

  bool is_shared() const { return tile_.blocks == 1; }  // a chunk, between the threads
  Halide::Expr first_k() const;
  Halide::Expr within_depth(const Halide::Expr &factors) const;
  Packed pack_a() const;
  Packed pack_b() const;
  Halide::Expr packed(const Halide::Func &func, const Halide::Expr &member,
                      const Halide::Expr &place) const;
  Halide::Expr word_of(GemmTensor operand, const Segment &segment, const Halide::Expr &word) const;
  QuantizedOperands operands() const;
  void schedule_packing(GemmTensor operand, const Halide::LoopLevel &level) const;

  Kernel &kernel_;
  const BlockFormat &format_;
  const GroupSplit split_;
  const Halide::Expr depth_;
  const Halide::Var group_{"group"};  // the algorithm's
  const Packed a_ = pack_a(), b_ = pack_b();
  std::vector<Halide::Func> segments_;
};

}  // namespace widen::gpu
