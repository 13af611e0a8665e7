// Partial results in scratch memory, and the pipeline that merges them.
#pragma once

#include <cstdint>

#include "runtime/core/pipeline_call.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {

// Slots that each hold one partial for each of a tile's lines.
class Partials {
 public:
  // The room that `slots` of them take from a Workspace.
  static int64_t bytes(const Spec &spec, int64_t width, int64_t slots);
  Partials(const Spec &spec, int64_t width, int64_t slots, Workspace &workspace);

  int64_t width() const { return width_; }
  char *values() const { return values_; }
  // Of argmin or argmax.
  int64_t *positions() const { return reinterpret_cast<int64_t *>(seconds_); }

  // Starts at a later slot, and a later line within it.
  Partials at(int64_t slot, int64_t line = 0) const;
  // The same memory, as slots of another width.
  Partials with_width(int64_t width) const;

  // For a selection of one line: the first of `slots` that holds the greatest key.
  int64_t first_greatest(int64_t slots) const;

  // Adds the (line, slot) buffers to a call.
  void add_to(PipelineCall &call, int64_t lines, int64_t slots) const;

 private:
  char *values_, *seconds_;
  int64_t width_;
  int value_bytes_, second_bytes_;
};

// Merges each 16 neighbours of `from` into one slot of `to`. Returns what PipelineCall::run does.
bool merge_partials(Pipeline merge, Partials from, int64_t slots, Partials to, Workspace workspace);

}  // namespace widen
