// The steps of attention on a CPU. Each defines its Func, as runtime/tables/row_spec.h describes
// it.
#pragma once

#include <optional>

#include "generators/algorithms/attention/algorithm.h"
#include "runtime/tables/kernel.h"
#include "schedules/cpu/machine.h"

namespace widen {

TargetCode plan_attention(const Spec &spec, const Machine &machine);

class AttentionSteps {
 public:
  struct Prefetch {
    Halide::Expr ahead, is_stream;
  };

  // What a step keeps for the whole band is computed at `band`.
  AttentionSteps(const AttentionInputs &inputs, const Machine &machine, int variant,
                 const Halide::LoopLevel &band, Prefetch prefetch = {});

  // `reads_words` says at run time whether K allows that.
  void define_scores(const Halide::Expr &reads_words, Halide::Func out) const;
  // These two take one row, at (key).
  void define_biases(const Halide::Parameter &scores, Halide::Func out) const;
  void define_weights(const Halide::Parameter &scores, const Halide::Expr &sink, Halide::Func out,
                      Halide::Func inverse) const;
  // Of weights times V, which is first multiplied by `v_scale` unless the rows are few.
  void define_sums(const Halide::Parameter &weights, const Halide::Expr &v_scale,
                   Halide::Func out) const;
  void define_quotients(const Halide::Parameter &sums, const Halide::Parameter &inverses,
                        const Halide::Expr &is_scaled, Halide::Func out) const;

 private:
  using Expr = Halide::Expr;

  Halide::FuncRef at(const Halide::Func &func, const std::vector<Expr> &first) const {
    return of_row(func, first, inputs_.head);
  }
  Expr with_hint(const Expr &value, const Halide::Parameter &matrix, const Expr &offset) const;
  Expr key_value(const Expr &reads_words) const;
  Halide::Func pack_keys(const Expr &reads_words, const Halide::LoopLevel &level) const;
  Expr strip() const { return panel * vectors_ + vector; }
  Products tile_products(const Expr &depth, int run) const;
  std::vector<Expr> in_tile() const;
  Expr first_of(const BlockSums &blocks) const;
  void cut_into_tiles(Halide::Func out) const;
  void hold_tile(Halide::Func func) const;
  void in_registers(Halide::Func func, const Halide::LoopLevel &level) const;
  void schedule_sums(BlockSums blocks) const;

  const AttentionInputs &inputs_;
  const AttentionStep step_;
  const bool few_;
  const int lanes_, vectors_, rows_;  // of the tile
  const Halide::LoopLevel band_;
  const Prefetch prefetch_;
  const Cache cache_;
  const Halide::Var column{"column"}, line{"line"}, block{"block"}, step{"step"};
  const Halide::Var lane{"lane"}, vector{"vector"}, row{"row"}, tile{"tile"}, panel{"panel"};
};

// Defines out(column, position, head), with every step in one threaded pipeline. Returns the
// arguments of skip_unless(), if there is anything to skip.
std::optional<std::pair<Halide::Func, Halide::Func>> schedule_whole_attention(
    const AttentionInputs &inputs, const Machine &machine, const Halide::Func &out);

}  // namespace widen
