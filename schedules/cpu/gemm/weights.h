// How a tile reads weights where they lie, and which lines it asks for ahead of them. Those are
// only hints, so a line may lie outside the weights.
#pragma once

#include <vector>

#include "generators/algorithms/gemm/algorithm.h"
#include "generators/algorithms/gemm/inputs.h"
#include "schedules/cpu/gemm/tile.h"

namespace widen {

class WeightReader : TileCoordinates {
 public:
  // For each part of kGemmStreamed's sum, `panels_at_once` says how many it reads side by side.
  WeightReader(const GemmInputs &inputs, const GemmTile &shape, GemmVariant variant,
               std::vector<int> panels_at_once);

  // The term's weight as it is stored, with its hints. `member` is its place in its step.
  Halide::Expr read(const Term &term, const Halide::Expr &member) const;

  // Gives a part its own loop for weights that no cache holds, if it has other hints for those.
  // Call this last, since that loop copies the schedule.
  void specialize(Halide::Stage adding, size_t part) const;

 private:
  using Expr = Halide::Expr;

  Expr source_panel() const;
  Expr load(const Term &term, const Expr &member) const;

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
