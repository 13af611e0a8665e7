// One call on a GPU: its copies of host tensors, its temporaries and its launches.
#pragma once

#include "runtime/core/gpu_calls.h"
#include "runtime/core/scratch.h"

namespace widen::gpu {

// A view of device memory, and the bytes that bound it and any other view made from it.
struct Tensor : View {
  char *begin = nullptr, *end = nullptr;
};

// Orders the axes of both by the strides of the first, largest first.
void sort_axes(View &first, View &second);
// Drops those of the first `axes` axes that have extent 1, and joins those that follow on in all
// the present tensors. Returns how many are left.
int merge_axes(Tensor *tensors, int count, int axes);
View with_axis(View view, int64_t extent, int64_t stride);

// Of an operand whose axes include these two. Its memory must reach to `depth` and to `lines`.
Runs runs_of(const View &operand, int k_axis, int64_t depth, int line_axis, int64_t lines);

struct Launch {
  int variant = 0;
  // The last `inner` axes of each tensor are the kernel's first coordinates, whose extents the
  // caller sets. The tensors share their other axes, which fill the remaining coordinates; what is
  // still left takes more launches.
  int inner = 0;
  Tensor tensors[kMaxTensors];
  bool y_is_adjacent = false;  // neighbouring units differ in y, not in x
  Arguments arguments{};
};

class Session {
 public:
  Session(const Selection &selection, const widen_context &context, widen_error *error);
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  ~Session();

  // Call first.
  widen_status open();

  // Refuses a call whose threads would each loop so often, if the device cannot.
  widen_status check_loop_turns(double turns) const;

  // Each gives `view` itself if that is absent or on the device, and otherwise room for it there.
  widen_status input(const View &view, Tensor &tensor);
  widen_status output(const View &view, Tensor &tensor);
  // Brings an output back, if it came from the host.
  widen_status finish(const View &view, const Tensor &tensor);
  // Copies the span of a view on the device, which is not empty, to the host.
  widen_status fetch(const View &view, Scratch &room, char *&data);
  // Room for a view that has strides but no data yet.
  widen_status temporary(const View &view, Tensor &tensor);

  widen_status launch(Launch launch);

 private:
  widen_status check_waiting() const;
  widen_status transfer(const View &host, const Tensor &tensor, bool upload);
  widen_status launch_grid(const Program &program, const int64_t *blocks, Arguments &arguments);

  const Selection &selection_;
  const widen_context &context_;
  widen_error *error_;
  const Driver &driver_;
  Queue queue_;
  bool is_open_ = false;
  Temporaries own_temporaries_;
  int temporary_count_ = 0;
};

}  // namespace widen::gpu
