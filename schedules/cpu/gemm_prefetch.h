// Which lines of packed weights a tile asks for, ahead of those that it multiplies. These are only
// hints, so a line may lie outside the weights.
#pragma once

#include <vector>

#include "generators/gemm_algorithm.h"
#include "generators/gemm_inputs.h"
#include "schedules/cpu/gemm_tile.h"

namespace widen {

class WeightPrefetch : TileCoordinates {
 public:
  // For each part of kGemmStreamed's sum, `panels_at_once` says how many it reads side by side.
  WeightPrefetch(const GemmInputs &inputs, const GemmTile &shape, GemmVariant variant,
                 std::vector<int> panels_at_once);

  // `stored` is the term's weight, as it was read.
  Halide::Expr with_hints(const Halide::Expr &stored, const Term &term) const;

  // Gives a part its own loop for weights that no cache holds, if it has other hints for those.
  // Call this last, since that loop copies the schedule.
  void specialize(Halide::Stage adding, size_t part) const;

 private:
  using Expr = Halide::Expr;

  bool has_far_hints(size_t part) const;
  Expr weights_are_large() const;

  Expr further_in_stream(const Expr &stored, const Term &term) const;
  Expr next_block_of_strip(const Expr &stored, const Term &term) const;
  Expr next_block_of_panel(const Expr &stored, const Term &term) const;

  const GemmInputs &inputs_;
  const GemmTile tile_;
  const GemmVariant variant_;
  const std::vector<int> panels_at_once_;
  const int panels_;         // that the tile spans
  const int vectors_;        // in each
  const int step_elements_;  // of one panel
  const int block_steps_;
  const int element_bytes_;
};

}  // namespace widen
