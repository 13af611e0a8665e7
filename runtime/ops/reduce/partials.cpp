#include "runtime/ops/reduce/partials.h"

#include <algorithm>

#include "runtime/core/scratch.h"
#include "runtime/core/view.h"

namespace widen {

int64_t Partials::bytes(const Spec &spec, int64_t width, int64_t slots) {
  const int64_t each = info(partial_type(spec)).bytes() + (finds_index(spec.op) ? 8 : 0);
  return round_up(width * slots * each, kScratchAlignment) + kScratchAlignment;
}

Partials::Partials(const Spec &spec, int64_t width, int64_t slots, Workspace &workspace)
    : width_(width), value_bytes_(info(partial_type(spec)).bytes()) {
  values_ = workspace.take(width * slots * value_bytes_);
  if (finds_index(spec.op)) {
    positions_ = reinterpret_cast<int64_t *>(workspace.take(width * slots * 8));
  }
}

Partials Partials::at(int64_t slot, int64_t line) const {
  Partials moved = *this;
  const int64_t offset = slot * width_ + line;
  moved.values_ += offset * value_bytes_;
  if (positions_ != nullptr) moved.positions_ += offset;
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
  if (positions_ != nullptr) call.buffer(positions_, {{lines, 1}, {slots, width_}});
}

bool merge_partials(Pipeline merge, Partials from, int64_t slots, Partials to,
                    Workspace workspace) {
  PipelineCall call(workspace);
  from.add_to(call, from.width(), slots);
  to.add_to(call, from.width(), divide_up(slots, kRadix));
  return call.run(merge);
}

}  // namespace widen
