// What the register tile multiplies: A and B, packed or where they lie, and what makes up for any
// offset that the packing gave them.
#pragma once

#include <functional>

#include "generators/algorithms/gemm/algorithm.h"
#include "schedules/cpu/gemm/packing.h"
#include "schedules/cpu/gemm/weights.h"

namespace widen {

class TileOperands : TileCoordinates {
 public:
  // The last argument is for WeightReader.
  TileOperands(const GemmInputs &inputs, const Machine &machine, const GemmTile &shape,
               GemmVariant variant, std::vector<int> panels_at_once = {});

  // All but the parts. Call once.
  Products products();

  // Says where each operand is packed, if it is.
  void pack_at(const Halide::LoopLevel &a_level, const Halide::LoopLevel &b_level);
  // Says where one part of the sum takes a step along k, and the outermost loop of one thread.
  void step_at(size_t part, const Halide::LoopLevel &level, const Halide::LoopLevel &thread_level);

  // Keeps one part's sums in registers for all its steps, which the loops `outer` enclose.
  void schedule_steps(size_t part, Halide::Stage adding, const Halide::RDom &terms,
                      const std::vector<Halide::VarOrRVar> &outer = {}) const;

  // (lane, vector, panel): a value for each column, padded to whole panels.
  Halide::Func pack_columns(const Halide::Parameter &source,
                            const std::function<Halide::Expr(const Halide::Expr &)> &convert) const;

 private:
  using Expr = Halide::Expr;

  Expr n() const { return panel * tile_.columns() + vector * tile_.lanes + lane; }
  Expr m() const { return tile * tile_.rows + row; }
  // Rows past the edge repeat the last one, and are never stored.
  Expr clamped_m() const { return min(m(), inputs_.m - 1); }

  // With no loop over blocks around it, LLVM takes the tile's loop to be colder than GELU's, and
  // gives its registers to GELU's constants.
  bool has_one_block() const {
    return is_short(variant_) && spec_.activation <= WIDEN_ACTIVATION_RELU;
  }
  Expr batches_in_block() const { return has_one_block() ? inputs_.batches : 1; }

  Expr a(const Term &term);
  Expr b(const Term &term) const;
  Expr member_of(const Expr &word, const Term &term, widen_type type) const;
  Expr multiplicand(const Expr &value) const;

  Expr correction(const Products &products, const Expr &block, const Expr &batch);
  Expr column_sum(Products products, const Expr &block, const Expr &batch);
  Expr row_sum(Products products, const Expr &block, const Expr &batch);

  const GemmInputs &inputs_;
  const Spec &spec_;
  const GemmTile tile_;
  const GemmVariant variant_;
  const Packing packing_;
  const WeightReader weights_;
  Halide::Func packed_a_, packed_b_;  // undefined where the input is read in place
  Halide::Func b_zero_;
  std::vector<Halide::Func> a_columns_;  // one step of a tile's rows, in registers
  Halide::LoopLevel a_level_, b_level_;
};

}  // namespace widen
