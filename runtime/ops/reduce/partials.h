// Partial results in scratch memory, and the pipeline that merges them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/core/pipeline_call.h"
#include "runtime/tables/extents.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {

// Slots that each hold one partial for each of a tile's lines.
class Partials {
 public:
  // The room that `slots` of them take from a Workspace.
  static int64_t bytes(const Spec &spec, int64_t width, int64_t slots) {
    const int64_t each = info(partial_type(spec)).bytes() + second_bytes(spec);
    return round_up(width * slots * each, kScratchAlignment) + kScratchAlignment;
  }

  Partials(const Spec &spec, int64_t width, int64_t slots, Workspace &workspace)
      : width_(width),
        value_bytes_(info(partial_type(spec)).bytes()),
        second_bytes_(second_bytes(spec)) {
    values_ = workspace.take(width * slots * value_bytes_);
    seconds_ = workspace.take(width * slots * second_bytes_);
  }

  int64_t width() const { return width_; }
  char *values() const { return values_; }
  // Of argmin or argmax.
  int64_t *positions() const { return reinterpret_cast<int64_t *>(seconds_); }

  // Starts at a later slot, and a later line within it.
  Partials at(int64_t slot, int64_t line = 0) const {
    Partials moved = *this;
    moved.values_ += (slot * width_ + line) * value_bytes_;
    moved.seconds_ += (slot * width_ + line) * second_bytes_;
    return moved;
  }

  // The same memory, as slots of another width.
  Partials with_width(int64_t width) const {
    Partials reshaped = *this;
    reshaped.width_ = width;
    return reshaped;
  }

  // For a selection of one line: the first of `slots` that holds the greatest key.
  int64_t first_greatest(int64_t slots) const {
    const auto among = [slots](const auto *keys) {
      return std::max_element(keys, keys + slots) - keys;
    };
    return value_bytes_ == 8 ? among(reinterpret_cast<const int64_t *>(values_))
                             : among(reinterpret_cast<const int32_t *>(values_));
  }

  // Adds the (line, slot) buffers to a call.
  void add_to(PipelineCall &call, int64_t lines, int64_t slots) const {
    call.buffer(values_, {{lines, 1}, {slots, width_}});
    if (second_bytes_ != 0) call.buffer(seconds_, {{lines, 1}, {slots, width_}});
  }

 private:
  static int second_bytes(const Spec &spec) {
    return second_type(spec) != WIDEN_NO_TYPE ? info(second_type(spec)).bytes() : 0;
  }

  char *values_, *seconds_;
  int64_t width_;
  int value_bytes_, second_bytes_;
};

// Merges each 16 neighbours of `from` into one slot of `to`. Returns what PipelineCall::run does.
inline bool merge_partials(Pipeline merge, Partials from, int64_t slots, Partials to,
                           Workspace workspace) {
  PipelineCall call(workspace);
  from.add_to(call, from.width(), slots);
  to.add_to(call, from.width(), divide_up(slots, kRadix));
  return call.run(merge);
}

}  // namespace widen
