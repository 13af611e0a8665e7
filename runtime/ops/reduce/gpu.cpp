#include <algorithm>
#include <cstdlib>

#include "runtime/gpu/session.h"
#include "runtime/ops/gpu.h"
#include "runtime/ops/reduce/drivers.h"
#include "runtime/tables/reduce_variants.h"

namespace widen::gpu {
namespace {

// Shorter lines would leave most of a block's 16 threads idle.
constexpr int64_t kShortLine = 64;

// Row-major, or with the last axis outermost.
View dense(View view, widen_type type, bool last_is_outermost = false) {
  view.type = type;
  int64_t stride = 1;
  for (int axis = view.rank - (last_is_outermost ? 2 : 1); axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= view.shape[axis];
  }
  if (last_is_outermost) view.strides[view.rank - 1] = stride;
  return view;
}

// In every tensor here, the last axis holds the positions and the others number the lines.
class Reduction {
 public:
  Reduction(const ReduceCall &call, const Tuning &tuning, Session &session)
      : call_(call), tuning_(tuning), session_(session) {}

  widen_status run() {
    const bool scans = call_.spec.op == WIDEN_REDUCE_CUMSUM;
    View lines = call_.lines;
    View out = call_.out;
    gpu::sort_axes(lines, out);
    out = with_axis(out, scans ? length_ : 1, call_.out_step);
    WIDEN_TRY(session_.output(out, results_));
    WIDEN_TRY(place_elements(lines));
    WIDEN_TRY(scans ? scan() : reduce());
    return session_.finish(out, results_);
  }

 private:
  widen_status place_elements(View in) {
    const int line_axes = in.rank;
    for (int axis = 0; axis < call_.line.rank; ++axis) {
      in = with_axis(in, call_.line.shape[axis], call_.line.strides[axis]);
    }
    WIDEN_TRY(session_.input(in, elements_));
    Tensor line{call_.line};
    std::copy_n(elements_.strides + line_axes, line.rank, line.strides);
    merge_axes(&line, 1, line.rank);
    int64_t stride = line.rank == 1 ? line.strides[0] : 1;
    if (line.rank > 1 && length_ > 0) {
      Launch copy;
      copy.variant = kCopy;
      copy.tensors[kElements] = elements_;
      WIDEN_TRY(session_.temporary(dense(in, in.type), elements_));
      gpu::sort_axes(copy.tensors[kElements], copy.tensors[kResults] = elements_);
      WIDEN_TRY(session_.launch(copy));
    }
    elements_.rank = line_axes;
    static_cast<View &>(elements_) = with_axis(elements_, length_, stride);
    for (int axis = 0; axis < line_axes; ++axis) {
      const int64_t between = llabs(elements_.strides[axis]);
      if (between != 0 && between < llabs(stride)) lines_adjacent_ = true;
    }
    return WIDEN_OK;
  }

  // Room for `count` positions of each line.
  widen_status reserve(int64_t count, widen_type type, Tensor &tensor) {
    View view = results_;
    view.shape[view.rank - 1] = count;
    return session_.temporary(dense(view, type, lines_adjacent_), tensor);
  }

  static Tensor from(Tensor tensor, int64_t position) {
    if (tensor.begin != nullptr)
      tensor.data = tensor.at(position * tensor.strides[tensor.rank - 1]);
    return tensor;
  }

  // Reads `count` positions from `first` on, and writes one for each `bundle`, from `next` on.
  widen_status launch(int variant, int64_t count, int64_t bundle, int64_t first, int64_t next) {
    Launch launch;
    launch.variant = variant;
    launch.inner = 1;
    launch.y_is_adjacent = lines_adjacent_;
    launch.tensors[kResults] = results_;
    launch.tensors[kElements] = elements_;
    launch.tensors[kPartials] = from(partials_, first);
    launch.tensors[kSeconds] = from(seconds_, first);
    launch.tensors[kNextPartials] = from(partials_, next);
    launch.tensors[kNextSeconds] = from(seconds_, next);
    launch.arguments.extents[0] = std::max<int64_t>(divide_up(count, bundle), 1);
    launch.arguments.count = count;
    launch.arguments.length = length_;
    launch.arguments.levels = levels_;
    return session_.launch(launch);
  }

  // The levels of the tree lie one after another.
  widen_status reduce() {
    int64_t count = divide_up(length_, kBlock);
    int64_t room = count;
    for (int64_t level = count; level > kRadix;) room += level = divide_up(level, kRadix);
    WIDEN_TRY(reserve(room, partial_type(call_.spec), partials_));
    if (second_type(call_.spec) != WIDEN_NO_TYPE)
      WIDEN_TRY(reserve(room, second_type(call_.spec), seconds_));
    const bool by_thread = tuning_.variant != 0 ? tuning_.variant == 1 + kByThread
                                                : lines_adjacent_ || length_ < kShortLine;
    if (count > 0) WIDEN_TRY(launch(by_thread ? kByThread : kByLanes, length_, kBlock, 0, 0));
    for (int64_t first = 0;; first += count, count = divide_up(count, kRadix)) {
      WIDEN_TRY(launch(kCombine, count, kRadix, first, first + count));
      if (count <= kRadix) return WIDEN_OK;
    }
  }

  // Each level of carries has as much room as the first, so that a kernel finds it easily.
  widen_status scan() {
    const int64_t room = divide_up(length_, kRadix);
    for (int64_t count = room; count > 1; count = divide_up(count, kRadix)) ++levels_;
    WIDEN_TRY(reserve(room * levels_, partial_type(call_.spec), partials_));
    if (levels_ > 0) WIDEN_TRY(launch(kByThread, length_, kRadix, 0, 0));
    for (int64_t level = 0, count = room; level < levels_; ++level) {
      WIDEN_TRY(launch(kCombine, count, kRadix, level * room, (level + 1) * room));
      count = divide_up(count, kRadix);
    }
    return launch(kScan, length_, kRadix, 0, 0);
  }

  const ReduceCall &call_;
  const Tuning &tuning_;
  Session &session_;
  const int64_t length_ = call_.line.elements();
  Tensor elements_, results_, partials_, seconds_;
  bool lines_adjacent_ = false;
  int64_t levels_ = 0;
};

// The call may write nothing if it is refused, so this waits for the device.
widen_status check_sums_on_device(ReduceCall call, Session &session, const widen_context &context,
                                  widen_error *error) {
  Scratch copy(context);
  WIDEN_TRY(session.fetch(call.in(), copy, call.lines.data));
  Execution execution;
  WIDEN_TRY(execution.prepare(&context, error));
  return check_sums_fit(call, execution, error);
}

}  // namespace

widen_status run_reduce(const ReduceCall &call, const Selection &selection,
                        const widen_context &context, widen_error *error) {
  Session session(selection, context, error);
  WIDEN_TRY(session.open());
  if (call.lines.device != WIDEN_DEVICE_CPU && may_overflow(call))
    WIDEN_TRY(check_sums_on_device(call, session, context, error));
  const bool is_empty = call.lines.elements() == 0 ||
                        (call.spec.op == WIDEN_REDUCE_CUMSUM && call.line.elements() == 0);
  return is_empty ? WIDEN_OK : Reduction(call, selection.tuning, session).run();
}

}  // namespace widen::gpu
