// Runs a reduction's pipelines over its tiles, and deals the work to threads.
#pragma once

#include <cstdint>

#include "runtime/core/execution.h"
#include "runtime/ops/reduce/tiling.h"

namespace widen {

// Both take a call that has at least one element.
widen_status run_tree(const Tiling &tiling, const Selection &selection, const Execution &execution,
                      widen_error *error);
widen_status run_scan(const Tiling &tiling, const Selection &selection, const Execution &execution,
                      widen_error *error);

// The longest piece of a line, the chunk times a power of 16, that still gives `tasks` tasks.
// Such a span is a node of the fixed order's tree, so threads that share a line change no bit.
inline int64_t span_for(const Tiling &tiling, int64_t tasks) {
  const int64_t spans = divide_up(tasks, tiling.tiles());
  int64_t span = tiling.chunk;
  while (span < tiling.length && divide_up(tiling.length, span * kRadix) >= spans) span *= kRadix;
  return span;
}

}  // namespace widen
