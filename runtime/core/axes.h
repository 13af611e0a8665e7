// Rearranges a view's axes for a faster walk over the same elements. `twin` has the shape of
// `view`, and changes in the same way, so that their elements still correspond. Neither may be
// empty.
#pragma once

#include "runtime/core/view.h"

namespace widen {

void swap_axes(View &view, int first, int second);

// Makes the strides of `view` positive and descending.
void sort_axes(View &view, View &twin);

// Joins neighbouring axes that step through memory as one, and drops those of extent 1. At least
// one is left.
void join_axes(View &view, View &twin);

}  // namespace widen
