// Runs the plain variants of a reduction.
#pragma once

#include "runtime/core/execution.h"
#include "runtime/core/reduce_call.h"
#include "runtime/core/selection.h"

namespace widen {

// They may store every pack of a line, so this bounds the scratch.
inline constexpr int64_t kLongestWholeLine = int64_t{1} << 22;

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
