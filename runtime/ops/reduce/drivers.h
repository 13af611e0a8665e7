// The ways to run a checked reduction. Each deals its work to threads.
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

// Whether the exact results of integers fit in i64 is settled before any result is written.
bool may_overflow(const ReduceCall &call);

// Reads the input, which must be on the host, once; and twice if its values are very large.
widen_status check_sums_fit(const ReduceCall &call, const Execution &execution, widen_error *error);

// The plain variants may store every stage of a line, so this bounds the scratch.
inline constexpr int64_t kLongestWholeLine = int64_t{1} << 22;

// Runs those variants.
class WholeLines {
 public:
  // Takes a call that has at least one element, and refers to it.
  explicit WholeLines(const ReduceCall &call);

  // Whether the pipelines can read and write the call's layout.
  bool fit() const { return variant_ >= 0; }
  widen_status run(const Selection &selection, const Execution &execution,
                   widen_error *error) const;

 private:
  const ReduceCall &call_;
  int variant_ = -1;
  int64_t length_ = 1, step_ = 1;
  // The innermost axis of lines.
  int64_t count_ = 1, stride_ = 1, out_stride_ = 1;
};

}  // namespace widen
