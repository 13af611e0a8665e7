#include <algorithm>

#include "runtime/core/pipeline_call.h"
#include "runtime/reference/rows.h"
#include "runtime/tables/row_spec.h"

namespace widen {
namespace {

// A task takes up to this many elements, or one row.
constexpr int64_t kTaskElements = 16384;

// Some rows of a view. The pipeline takes dense ones, so others pass through the workspace.
class Rows {
 public:
  Rows(const View &view, int64_t row_stride, int64_t count)
      : view_(view),
        length_(view.present() ? view.shape[view.rank - 1] : 0),
        step_(length_ > 1 ? view.strides[view.rank - 1] : 1),
        row_stride_(count > 1 ? row_stride : 0),
        count_(count) {}

  int64_t copy_bytes() const {
    if (step_ == 1 && fits_stride(row_stride_)) return 0;
    return round_up(storage_bytes(view_.type, length_ * count_), kScratchAlignment);
  }

  // Returns the copy, if it has passed one.
  char *pass(int64_t offset, bool reads, Workspace &workspace, PipelineCall &call) const {
    char *copy = copy_bytes() != 0 ? workspace.take(copy_bytes()) : nullptr;
    if (copy != nullptr && reads)
      copy_matrix(view_.at(offset), row_stride_, step_, copy, length_, 1, count_, length_, bytes());
    const char *own = view_.present() ? view_.at(offset) : nullptr;
    call.buffer(copy != nullptr ? copy : own,
                {{length_, 1}, {count_, copy != nullptr ? length_ : row_stride_}});
    return copy;
  }

  void write(int64_t offset, const char *copy) const {
    copy_matrix(copy, length_, 1, view_.at(offset), row_stride_, step_, count_, length_, bytes());
  }

 private:
  int bytes() const { return info(view_.type).bytes(); }

  const View &view_;
  const int64_t length_, step_, row_stride_, count_;
};

View without_last_axis(View view) {
  --view.rank;
  return view;
}

// Runs one call of the pipeline for each run of rows along the innermost of the other axes.
widen_status run_pipeline(const RowCall &call, const Spec &kernel, Pipeline pipeline,
                          const Execution &execution, int32_t threads, widen_error *error) {
  View ins = without_last_axis(call.in);
  View outs = without_last_axis(call.out);
  join_axes(outs, ins);
  const int axis = outs.rank - 1;
  const int64_t rows = outs.shape[axis];
  const int64_t height = std::clamp<int64_t>(kTaskElements / call.length(), 1, rows);
  const int64_t down = divide_up(rows, height);
  const Rows weight(call.weight, 0, 1);
  const Rows bias(call.bias, 0, 1);
  // A softmax keeps a strip's weights, and for a row with holes two rows of numbers.
  const int64_t own_bytes = 3 * 4 * (std::max<int64_t>(call.length(), kStripElements) + 1024);
  const int64_t copy_bytes = Rows(call.in, ins.strides[axis], height).copy_bytes() +
                             Rows(call.out, outs.strides[axis], height).copy_bytes() +
                             weight.copy_bytes() + bias.copy_bytes();

  const auto task = [&](int64_t index, Workspace workspace) {
    const int64_t top = index % down * height;
    const int64_t first = index / down * rows + top;
    const Rows in(call.in, ins.strides[axis], std::min(height, rows - top));
    const Rows out(call.out, outs.strides[axis], std::min(height, rows - top));
    PipelineCall arguments({workspace.take(own_bytes), own_bytes});
    in.pass(ins.offset_of(first, ins.rank), true, workspace, arguments);
    if (kernel.weight != 0) weight.pass(0, true, workspace, arguments);
    if (kernel.bias != 0) bias.pass(0, true, workspace, arguments);
    if (kernel.kind == kNorm) arguments.scalar(call.eps);
    if (kernel.weight != 0) arguments.scalar(call.weight.present());
    if (kernel.bias != 0) arguments.scalar(call.bias.present());
    const int64_t to = outs.offset_of(first, outs.rank);
    const char *copy = out.pass(to, false, workspace, arguments);
    if (!arguments.run(pipeline)) return false;
    if (copy != nullptr) out.write(to, copy);
    return true;
  };
  return execution.run(outs.elements() / rows * down, threads,
                       round_up(own_bytes, kScratchAlignment) + copy_bytes, task, error);
}

}  // namespace

widen_status run_rows(const RowCall &call, const Selection &selection, const Execution &execution,
                      widen_error *error) {
  const bool is_norm = call.spec.kind == kNorm;
  const int32_t threads = execution.threads_for(static_cast<double>(call.out.elements()),
                                                is_norm ? 2 * kTaskElements : kTaskElements);
  if (selection.code != nullptr && call.length() <= kLongestRow) {
    Pipeline pipeline = nullptr;
    WIDEN_TRY(selection.pipeline(0, pipeline, error));
    return run_pipeline(call, selection.kernel->spec, pipeline, execution, threads, error);
  }
  const auto task = [&](int64_t index, Workspace) {
    (is_norm ? reference::norm_row : reference::softmax_row)(call, index);
    return true;
  };
  return execution.run(call.out.elements() / call.length(), threads, 0, task, error);
}

}  // namespace widen
