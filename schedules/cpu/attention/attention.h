// The steps of attention on a CPU. Each defines its Func, as runtime/tables/row_spec.h describes
// it.
#pragma once

#include "generators/algorithms/attention/algorithm.h"
#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

TargetCode plan_attention(const Spec &spec, const Machine &machine);

// A value of an earlier step, at its coordinates but for the head.
using StepReader = std::function<Halide::Expr(const std::vector<Halide::Expr> &)>;

class AttentionSteps {
 public:
  // What a step keeps for the whole band is computed at `band`.
  AttentionSteps(const AttentionInputs &inputs, const Machine &machine, bool few,
                 const Halide::LoopLevel &band);

  // `reads_words` says at run time whether K allows that.
  void define_scores(const Halide::Expr &reads_words, Halide::Func out) const;
  void define_weights(const StepReader &scores, Halide::Func out) const;
  // Of weights times V times `v_scale`.
  void define_sums(const StepReader &weights, bool skips_hidden, const Halide::Expr &v_scale,
                   Halide::Func out) const;
  // Both are computed at `row_level`: (column, row) from the blocks' sums, and (row).
  StepReader define_totals(const StepReader &sums, const Halide::LoopLevel &row_level) const;
  StepReader define_inverses(const StepReader &weights, const Halide::LoopLevel &row_level) const;

 private:
  using Expr = Halide::Expr;

  Halide::FuncRef at(const Halide::Func &func, const std::vector<Expr> &first) const {
    return of_row(func, first, inputs_.head);
  }
  Expr padded_keys() const;
  Expr mask_value(const Expr &key, const Expr &of) const;
  Expr key_value(const Expr &reads_words) const;
  Expr strip() const { return panel * vectors_ + vector; }
  Products tile_products(const Expr &depth) const;
  std::vector<Expr> in_tile() const;
  void cut_into_tiles(Halide::Func out) const;
  void hold_tile(Halide::Func func) const;
  void in_registers(Halide::Func func, const Halide::LoopLevel &level) const;
  void schedule_sums(BlockSums blocks) const;

  const AttentionInputs &inputs_;
  const bool few_;
  const int lanes_, vectors_, rows_;  // of the tile
  const Halide::LoopLevel band_;
  const Halide::Var column{"column"}, line{"line"}, block{"block"}, step{"step"};
  const Halide::Var lane{"lane"}, vector{"vector"}, row{"row"}, tile{"tile"}, panel{"panel"};
};

// Defines out(column, position, head), with every step in one threaded pipeline.
void schedule_whole_attention(const AttentionInputs &inputs, const Machine &machine,
                              Halide::Func out);

}  // namespace widen
