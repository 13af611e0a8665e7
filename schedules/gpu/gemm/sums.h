// The sums of one block's tile, wherever the operands come from:
//
//   for each chunk of a run of blocks  A and B are packed in shared memory
//                                      the next chunk's wide loads start, into registers
//     for each step of the chunk       each thread adds to its tile of sums
#pragma once

#include <functional>
#include <vector>

#include "schedules/gpu/gemm/totals.h"

namespace widen::gpu {

// A place is a row of the tile for kA, and a column for kB.
struct TileOperands {
  Conversions conversions;
  Halide::Expr depth, batches;
  // Where the tile lies, if the expressions below need Vars to say that.
  std::vector<Halide::Var> position;
  // A stored element, or a decoded weight. The former must be 0 unless `within_depth`, and is free
  // past the output's edge.
  std::function<Halide::Expr(GemmTensor, const Halide::Expr &place, const Halide::Expr &k,
                             const Halide::Expr &batch, const Halide::Expr &within_depth)>
      element;
  // Asked for only if the spec has it.
  std::function<Halide::Expr(GemmTensor, const Halide::Expr &place)> zero_point;
  // The Runs of A and of B, or undefined for one that is read element by element.
  Halide::Expr runs[2];
  // Kernel::load_word() for the run of `length` that starts there. It is free past the depth too.
  std::function<Halide::Expr(GemmTensor, Runs, int length, const Halide::Expr &place,
                             const Halide::Expr &k, const Halide::Expr &batch,
                             const Halide::Expr &part)>
      run;
  bool skips_minus_zero = false;  // as in Products
  Halide::Expr b_scale;           // if defined, it multiplies each f32 of B as that is packed
};

class TileSums : TileTotals {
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
  widen_type type_of(GemmTensor operand) const { return operand == kA ? spec_.a : spec_.b; }
  widen_type packed_type(GemmTensor operand) const;
  bool may_have(GemmTensor operand, Runs runs) const;
  Halide::Expr k_of(const Halide::Expr &in_chunk) const;
  Halide::Expr stored(GemmTensor operand, Runs runs, const Halide::Expr &in_chunk) const;
  Halide::Expr element(GemmTensor operand, Runs runs, const Halide::Expr &in_chunk) const;
  Halide::Expr word(GemmTensor operand, Runs runs, const Halide::Expr &in_chunk) const;
  Halide::Func pack(GemmTensor operand) const;
  Halide::Expr packed(GemmTensor operand, const Term &term) const;

  void spread_runs(Halide::Stage stage, GemmTensor operand, Runs runs) const;
  void schedule_packing(GemmTensor operand, const Halide::LoopLevel &chunks) const;

  const Spec spec_;
  const TileOperands operands_;
  const Halide::Func a_ = pack(kA), b_ = pack(kB);
};

}  // namespace widen::gpu
