#include "runtime/core/axes.h"

#include <algorithm>
#include <utility>

namespace widen {

void swap_axes(View &view, int first, int second) {
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
}

void sort_axes(View &view, View &twin) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] < 0) {
      for (View *each : {&view, &twin}) {
        each->data = each->at((each->shape[axis] - 1) * each->strides[axis]);
        each->strides[axis] = -each->strides[axis];
      }
    }
    for (int at = axis; at > 0 && view.strides[at - 1] < view.strides[at]; --at) {
      swap_axes(view, at - 1, at);
      swap_axes(twin, at - 1, at);
    }
  }
}

void join_axes(View &view, View &twin) {
  int rank = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t extent = view.shape[axis];
    if (extent == 1) continue;
    const bool joins = rank > 0 && view.strides[rank - 1] == view.strides[axis] * extent &&
                       twin.strides[rank - 1] == twin.strides[axis] * extent;
    if (!joins) ++rank;
    for (View *each : {&view, &twin}) {
      each->shape[rank - 1] = joins ? each->shape[rank - 1] * extent : extent;
      each->strides[rank - 1] = each->strides[axis];
    }
  }
  for (View *each : {&view, &twin}) {
    each->rank = std::max(rank, 1);
    if (rank > 0) continue;
    each->shape[0] = 1;
    each->strides[0] = 1;
  }
}

}  // namespace widen
