#include "runtime/ops/reduce/drivers.h"

#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/tables/reduce_variants.h"

namespace widen {

WholeLines::WholeLines(const ReduceCall &call) : call_(call) {
  for (int axis = call.line.rank - 1; axis >= 0; --axis) {
    if (call.line.shape[axis] == 1) continue;
    if (length_ == 1) step_ = call.line.strides[axis];
    if (call.line.strides[axis] != step_ * length_) return;
    length_ *= call.line.shape[axis];
    if (length_ > kLongestWholeLine || !fits_stride(step_)) return;
  }
  for (int axis = 0; axis < call.lines.rank; ++axis) {
    if (call.lines.shape[axis] == 1) continue;
    count_ = call.lines.shape[axis];
    stride_ = call.lines.strides[axis];
    out_stride_ = call.out.strides[axis];
  }
  if (!fits_stride(stride_) || !fits_stride(out_stride_) || !fits_stride(call.out_step)) return;
  const bool scans = call.spec.op == WIDEN_REDUCE_CUMSUM;
  if (stride_ == 1 && out_stride_ == 1) variant_ = kPlainDown;
  if (step_ == 1 && (scans ? call.out_step == 1 || length_ == 1 : out_stride_ == 1)) {
    variant_ = kPlainAlong;
  }
}

widen_status WholeLines::run(const Selection &selection, const Execution &execution,
                             widen_error *error) const {
  constexpr int64_t kMostBytes = int64_t{64} << 20;
  constexpr double kElementsPerThread = 65536;
  Pipeline pipeline = nullptr;
  WIDEN_TRY(selection.pipeline(variant_, pipeline, error));
  const bool scans = call_.spec.op == WIDEN_REDUCE_CUMSUM;
  // Room for each stage at its widest, and for the lanes of a block that is barely begun.
  const int64_t line_bytes = length_ * (scans ? 48 : 16) + 8192;
  const int64_t lines = call_.lines.elements();
  const int32_t threads = execution.threads_for(
      static_cast<double>(lines) * static_cast<double>(length_), kElementsPerThread);
  const int64_t width =
      std::min({kMostBytes / line_bytes + 1, divide_up(lines, shares_for(threads)), count_});
  const int64_t across = divide_up(count_, width);
  const auto body = [&](int64_t task, Workspace workspace) {
    const int64_t first = task / across * count_ + task % across * width;
    const int64_t taken = std::min(width, count_ - task % across * width);
    char *out = call_.out.at(call_.out.offset_of(first, call_.out.rank));
    PipelineCall arguments(workspace);
    arguments.buffer(call_.lines.at(call_.lines.offset_of(first, call_.lines.rank)),
                     {{length_, step_}, {taken, stride_}});
    if (scans) arguments.buffer(out, {{length_, call_.out_step}, {taken, out_stride_}});
    if (!scans) arguments.buffer(out, {{taken, 1}});
    return arguments.run(pipeline);
  };
  return execution.run(lines / count_ * across, threads, width * line_bytes, body, error);
}

}  // namespace widen
