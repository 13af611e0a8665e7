// The sums of one block's tile, wherever the operands come from:
//
//   for each batch, and each run of blocks of 256 k  the totals stay in shared memory
//     for each chunk of those blocks                 A and B are staged in shared memory
//       for each step of the chunk                   each thread has a tile of sums in registers
//     add the blocks' sums to the totals, in order
#pragma once

#include <functional>
#include <vector>

#include "generators/algorithms/gemm/algorithm.h"
#include "schedules/gpu/gemm/tile.h"

namespace widen::gpu {

// A place is a row of the tile for kA, and a column for kB.
struct TileOperands {
  Conversions conversions;
  Halide::Expr depth, batches;
  // Where the tile lies, if the expressions below need Vars to say that.
  std::vector<Halide::Var> position;
  // A stored element. It must be 0 unless `within_depth`, and is free past the output's edge.
  std::function<Halide::Expr(GemmTensor, const Halide::Expr &place, const Halide::Expr &k,
                             const Halide::Expr &batch, const Halide::Expr &within_depth)>
      element;
  // Asked for only if the spec has it.
  std::function<Halide::Expr(GemmTensor, const Halide::Expr &place)> zero_point;
  // Whether neighbouring k are neighbours in memory.
  std::function<Halide::Expr(GemmTensor)> runs_along_k;
  // For tensor cores: whether each kWordBytes of k are one aligned word; and such an element.
  std::function<Halide::Expr(GemmTensor)> lies_in_words;
  decltype(element) word;
};

class TileSums {
 public:
  TileSums(const Spec &spec, const GemmTile &tile, TileOperands operands);

  // The whole sum at a column and a row of the tile. It may use the operands' position.
  Halide::Expr operator()(const Halide::Expr &column, const Halide::Expr &row) const;

  // `block` is the innermost loop over blocks of threads. The lowered kernel then needs
  // keep_own_registers().
  void schedule(const Halide::LoopLevel &block, const Machine &machine);

 private:
  Halide::Expr opaque_zero() const;
  Halide::Expr zero_point(GemmTensor operand, const Halide::Expr &place) const;
  Halide::Expr element(GemmTensor operand, const Halide::Expr &k) const;
  Halide::Expr word(GemmTensor operand, const Halide::Expr &k) const;
  Halide::Func stage(GemmTensor operand) const;
  Halide::Expr staged(GemmTensor operand, const Term &term) const;

  void bound_tile(Halide::Func sums) const;
  void spread_tile(Halide::Stage stage, bool over_blocks) const;
  void schedule_staging(GemmTensor operand, const Halide::LoopLevel &chunks) const;

  const Spec spec_;
  const GemmTile tile_;
  const TileOperands operands_;
  // A thread's own column and row, and its place among the threads.
  const Halide::Var column_{"column"}, row_{"row"}, across_{"across"}, down_{"down"};
  const Halide::Var member_{"member"}, place_{"place"}, step_{"step"}, chunk_{"chunk"};
  const Halide::Var block_{"block"}, batch_{"batch"};  // the algorithm's
  const Halide::Var thread_{"thread"};
  const Halide::Func a_ = stage(kA), b_ = stage(kB);
  BlockSums blocks_;
  Total totals_;
};

}  // namespace widen::gpu
