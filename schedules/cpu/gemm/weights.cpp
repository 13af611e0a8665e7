#include "schedules/cpu/gemm/weights.h"

#include <algorithm>
#include <utility>

#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"
#include "schedules/lowering/prefetch.h"

namespace widen {

using namespace Halide;

WeightReader::WeightReader(const GemmInputs &inputs, const GemmTile &shape, GemmVariant variant,
                           std::vector<int> panels_at_once)
    : inputs_(inputs),
      tile_(shape),
      variant_(variant),
      panels_at_once_(std::move(panels_at_once)),
      panels_(variant == kGemmStreamed ? shape.streamed_panels : 1),
      vectors_(shape.vectors / panels_),
      step_elements_(vectors_ * shape.lanes * shape.step_length),
      block_steps_(block_length(inputs.spec) / shape.step_length),
      element_bytes_(info(inputs.spec.b).bytes()) {}

Expr WeightReader::read(const Term &term, const Expr &member) const {
  const Expr stored = load(term, member);
  const bool streams = panels_ > 1;
  Expr near = streams ? further_in_stream(stored, term) : stored;
  if (!has_far_hints(term.part)) return near;
  return select(weights_are_large(),
                streams ? next_block_of_strip(stored, term) : next_block_of_panel(stored, term),
                near);
}

void WeightReader::specialize(Stage adding, size_t part) const {
  if (has_far_hints(part)) adding.specialize(weights_are_large());
}

// Where the tile spans several panels, those past the edge repeat the last one.
Expr WeightReader::source_panel() const {
  if (panels_ == 1) return panel;
  return min(panel * panels_ + vector / vectors_, (inputs_.n - 1) / (vectors_ * tile_.lanes));
}

Expr WeightReader::load(const Term &term, const Expr &member) const {
  const Expr in_panel = panels_ == 1 ? vector : vector % vectors_;
  const Expr index = (in_panel * tile_.lanes + lane) * tile_.step_length + member;
  const Expr stored = GemmInputs::read(inputs_.panels, {index, term.step, source_panel()});
  // A wider tile has no register for the mask.
  if (has_edge_apart(inputs_.spec, tile_.geometry(), variant_) &&
      tile_versions(inputs_.spec, tile_, variant_)[term.part].vectors == 1) {
    return masked(edge == 0 || panel * tile_.columns() + index < inputs_.n, stored);
  }
  const bool masks = panels_ == 1 && masks_panel(inputs_.spec, tile_.geometry());
  return masks ? masked(index < inputs_.spec.n, stored) : stored;
}

bool WeightReader::has_far_hints(size_t part) const {
  if (!tile_.fetches_next_block) return false;
  // Decoding e4m3 takes longer than fetching it.
  if (panels_ > 1) return panels_at_once_[part] == 1 && inputs_.spec.b != WIDEN_E4M3;
  return variant_ == kGemmInPlaceKBlocked && !masks_panel(inputs_.spec, tile_.geometry());
}

// The buffer spans all the weights.
Expr WeightReader::weights_are_large() const {
  return extent_of(inputs_.panels, 2) >
         kCachedWeightBytes / (step_elements_ * element_bytes_) / extent_of(inputs_.panels, 1);
}

Expr WeightReader::further_in_stream(const Expr &stored, const Term &term) const {
  // The panels that are read side by side share the distance.
  const Expr steps_ahead = min(inputs_.m, panels_) *
                           (tile_.prefetch_bytes / panels_ / (step_elements_ * element_bytes_));
  const Expr first = vector % vectors_ * (step_elements_ / vectors_);
  const Expr later =
      GemmInputs::read(inputs_.panels, {first, term.step + steps_ahead, source_panel()});
  return select(row == 0 && first * element_bytes_ % kCacheLineBytes == 0,
                prefetching(stored, later), stored);
}

// Memory is faster in two streams than in one. So while the registers take the strip's panels one
// by one, each fetches half a block of two panels. After the last block comes the next strip.
Expr WeightReader::next_block_of_strip(const Expr &stored, const Term &term) const {
  const Expr next_block = (term.step / block_steps_ + 1) * block_steps_;
  const Expr wraps = cast<int32_t>(next_block >= extent_of(inputs_.panels, 1));
  const Expr pass = vector / vectors_;
  const int pairs = panels_ / 2;
  const Expr step = (1 - wraps) * next_block + pass / pairs * (block_steps_ / 2);
  const Expr done = term.step % block_steps_ * (step_elements_ / 2);
  const Expr first = (panel + wraps) * panels_ + pass % pairs * 2;
  Expr hinted = stored;
  for (const Expr &source : {first, first + 1})
    hinted = prefetching(hinted, GemmInputs::read(inputs_.panels, {done, step, source}));
  return select(row == 0 && vector % vectors_ == 0, hinted, stored);
}

// Else the first tile waits for a block of weights, and memory idles during the other tiles. So
// each fetches its share of the next block, in order: interleaved shares are slower than none.
Expr WeightReader::next_block_of_panel(const Expr &stored, const Term &term) const {
  const int line_elements = kCacheLineBytes / element_bytes_;
  // Two tiles or more then cover the block.
  const int lines = std::max(step_elements_ / line_elements / 2, 1);
  const Expr share = (step_elements_ - 1) / ((inputs_.m - 1) / tile_.rows + 1) + 1;
  const Expr done = (min(tile, step_elements_) * block_steps_ + term.step % block_steps_) * share;
  const Expr next_block = (term.step / block_steps_ + 1) * block_steps_;
  const Expr later =
      GemmInputs::read(inputs_.panels, {done + vector * line_elements, next_block, panel});
  return select(row == 0 && vector < lines, prefetching(stored, later), stored);
}

}  // namespace widen
