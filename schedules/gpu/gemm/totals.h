// What the threads of a block share, whatever they sum:
//
//   for each batch, and each run of blocks of 256 k  the totals stay in shared memory
//     sum those blocks                               each thread has a tile of sums in registers
//     add the blocks' sums to the totals, in order
#pragma once

#include <vector>

#include "generators/algorithms/gemm/algorithm.h"
#include "schedules/gpu/gemm/tile.h"

namespace widen::gpu {

// The u64 of two values of 32 bits.
Halide::Expr pair_of(const Halide::Expr &low, const Halide::Expr &high);

class TileTotals {
 protected:
  // `position` says where the tile lies, if the operands need Vars for that.
  TileTotals(const GemmTile &tile, std::vector<Halide::Var> position)
      : tile_(tile), position_(std::move(position)) {}

  template <typename Coordinate>
  std::vector<Coordinate> in_tile(std::vector<Coordinate> at) const {
    at.insert(at.end(), position_.begin(), position_.end());
    return at;
  }
  Seat own_seat() const { return Seat::of_thread(tile_, down_ * tile_.columns.threads + across_); }
  // One of the totals of the thread that has this column and row of the tile.
  Halide::Expr total_beside(const Halide::Expr &column, const Halide::Expr &row,
                            const Halide::Expr &own_column, const Halide::Expr &own_row) const;

  // All but the update of the blocks' sums.
  void schedule_totals(const Halide::LoopLevel &block);
  void spread_tile(Halide::Stage stage, bool over_blocks) const;
  // Shares out the `count` units of a packed chunk, along which the threads go in this order. A
  // unit spans the loops of `own`.
  void spread_chunk(Halide::Stage stage, std::vector<Halide::VarOrRVar> own,
                    const std::vector<Halide::VarOrRVar> &order, int count, bool unrolls) const;

  const GemmTile tile_;
  const std::vector<Halide::Var> position_;
  // A thread's own column and row, and its place among the threads.
  const Halide::Var column_{"column"}, row_{"row"}, across_{"across"}, down_{"down"};
  const Halide::Var member_{"member"}, place_{"place"}, step_{"step"}, chunk_{"chunk"};
  const Halide::Var block_{"block"}, batch_{"batch"};  // the algorithm's
  const Halide::Var thread_{"thread"};
  BlockSums blocks_;
  Total totals_;

 private:
  void bound_tile(Halide::Func sums) const;
};

}  // namespace widen::gpu
