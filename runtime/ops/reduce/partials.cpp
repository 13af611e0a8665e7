#include "runtime/ops/reduce/partials.h"

#include <algorithm>

#include "runtime/core/scratch.h"
#include "runtime/core/view.h"

namespace widen {

static int second_bytes(const Spec &spec) {
  return second_type(spec) != WIDEN_NO_TYPE ? info(second_type(spec)).bytes() : 0;
}

int64_t Partials::bytes(const Spec &spec, int64_t width, int64_t slots) {
  const int64_t each = info(partial_type(spec)).bytes() + second_bytes(spec);
  return round_up(width * slots * each, kScratchAlignment) + kScratchAlignment;
}

Partials::Partials(const Spec &spec, int64_t width, int64_t slots, Workspace &workspace)
    : width_(width),
      value_bytes_(info(partial_type(spec)).bytes()),
      second_bytes_(second_bytes(spec)) {
  values_ = workspace.take(width * slots * value_bytes_);
  seconds_ = workspace.take(width * slots * second_bytes_);
}

Partials Partials::at(int64_t slot, int64_t line) const {
  Partials moved = *this;
  moved.values_ += (slot * width_ + line) * value_bytes_;
  moved.seconds_ += (slot * width_ + line) * second_bytes_;
  return moved;
}

Partials Partials::with_width(int64_t width) const {
  Partials reshaped = *this;
  reshaped.width_ = width;
  return reshaped;
}

int64_t Partials::first_greatest(int64_t slots) const {
  const auto among = [slots](const auto *keys) {
    return std::max_element(keys, keys + slots) - keys;
  };
  return value_bytes_ == 8 ? among(reinterpret_cast<const int64_t *>(values_))
                           : among(reinterpret_cast<const int32_t *>(values_));
}

void Partials::add_to(PipelineCall &call, int64_t lines, int64_t slots) const {
  call.buffer(values_, {{lines, 1}, {slots, width_}});
  if (second_bytes_ != 0) call.buffer(seconds_, {{lines, 1}, {slots, width_}});
}

bool merge_partials(Pipeline merge, Partials from, int64_t slots, Partials to,
                    Workspace workspace) {
  PipelineCall call(workspace);
  from.add_to(call, from.width(), slots);
  to.add_to(call, from.width(), divide_up(slots, kRadix));
  return call.run(merge);
}

}  // namespace widen
