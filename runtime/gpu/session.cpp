#include "runtime/gpu/session.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "runtime/core/pipeline_call.h"

namespace widen::gpu {
namespace {

void move_axis(View &view, int from, int to) {
  view.shape[to] = view.shape[from];
  view.strides[to] = view.strides[from];
}

// A block's units fill the adjacent coordinate first, up to its extent, and then the other.
void spread_units(uint32_t units, int adjacent, Arguments &arguments) {
  const int all_bits = __builtin_ctz(units);
  int bits = 0;
  while (bits < all_bits && int64_t{1} << bits < arguments.extents[adjacent]) ++bits;
  arguments.unit_bits[adjacent] = bits;
  arguments.unit_shifts[adjacent] = 0;
  arguments.unit_bits[1 - adjacent] = all_bits - bits;
  arguments.unit_shifts[1 - adjacent] = bits;
}

// Returns how many leading axes the kernel's coordinates leave over.
int assign_coordinates(Launch &launch) {
  const Tensor &first = *std::find_if(launch.tensors, launch.tensors + kMaxTensors,
                                      [](const Tensor &tensor) { return tensor.present(); });
  merge_axes(launch.tensors, kMaxTensors, first.rank - launch.inner);
  Arguments &arguments = launch.arguments;
  for (int at = launch.inner; at < 3; ++at) {
    arguments.extents[at] = at < first.rank ? first.shape[first.rank - 1 - at] : 1;
  }
  for (int slot = 0; slot < kMaxTensors; ++slot) {
    const Tensor &tensor = launch.tensors[slot];
    if (tensor.begin == nullptr) continue;
    arguments.present |= 1 << slot;
    TensorArgument &argument = arguments.tensors[slot];
    argument = {nullptr, tensor.begin, tensor.end, info(tensor.type).bytes(), 0, {}};
    for (int at = 0; at < std::min(tensor.rank, 3); ++at) {
      argument.strides[at] = tensor.strides[tensor.rank - 1 - at];
    }
  }
  return std::max(first.rank - 3, 0);
}

}  // namespace

void sort_axes(View &first, View &second) {
  const auto key = [&](int axis) {
    return first.strides[axis] == 0 ? INT64_MAX : llabs(first.strides[axis]);
  };
  for (int next = 1; next < first.rank; ++next) {
    for (int axis = next; axis > 0 && key(axis - 1) < key(axis); --axis) {
      for (View *view : {&first, &second}) swap_axes(*view, axis - 1, axis);
    }
  }
}

int merge_axes(Tensor *tensors, int count, int axes) {
  int kept = 0;
  for (int axis = 0; axis < axes; ++axis) {
    bool single = false;
    bool follows = kept > 0;
    for (const Tensor *each = tensors; each < tensors + count; ++each) {
      if (!each->present()) continue;
      single = each->shape[axis] == 1;
      follows = follows && each->strides[kept - 1] == each->strides[axis] * each->shape[axis];
    }
    if (single) continue;
    if (!follows) ++kept;
    for (Tensor *each = tensors; each < tensors + count; ++each) {
      if (!each->present()) continue;
      if (follows) each->shape[axis] *= each->shape[kept - 1];
      move_axis(*each, axis, kept - 1);
    }
  }
  for (Tensor *each = tensors; each < tensors + count; ++each) {
    if (!each->present()) continue;
    for (int axis = axes; axis < each->rank; ++axis) move_axis(*each, axis, axis - axes + kept);
    each->rank -= axes - kept;
  }
  return kept;
}

View with_axis(View view, int64_t extent, int64_t stride) {
  view.shape[view.rank] = extent;
  view.strides[view.rank++] = extent > 1 ? stride : 0;
  return view;
}

Runs runs_of(const View &operand, int k_axis, int64_t depth, int line_axis, int64_t lines) {
  const auto lie_along = [&](int axis, int64_t extent, int length) {
    int64_t steps = extent;
    for (int other = 0; other < operand.rank; ++other)
      steps |= other == axis ? 0 : operand.strides[other];
    return operand.strides[axis] == 1 && steps % length == 0 &&
           reinterpret_cast<uintptr_t>(operand.data) % storage_bytes(operand.type, length) == 0;
  };
  if (lie_along(k_axis, depth, info(operand.type).bytes() == 1 ? 2 * kRun : kRun))
    return kRunsAlongK;
  return lie_along(line_axis, lines, kRun) ? kRunsAcross : kNoRuns;
}

Session::Session(const Selection &selection, const widen_context &context, widen_error *error)
    : selection_(selection),
      context_(context),
      error_(error),
      driver_(selection.code->gpu->driver()),
      queue_{context.gpu, context.stream, nullptr, 0} {}

Session::~Session() {
  own_temporaries_.release(driver_, queue_);
  if (is_open_) driver_.close(queue_);
}

widen_status open_queue(const Driver &driver, widen_target target, Queue &queue,
                        widen_error *error) {
  widen_error cause;
  const widen_status status = driver.open(queue, &cause);
  if (status == WIDEN_OK) return WIDEN_OK;
  return fail(error, status, "target %s is not available here: %s%s", target_info(target).name,
              status == WIDEN_TARGET_UNAVAILABLE ? "it needs " : "", cause.message);
}

widen_status Session::open() {
  WIDEN_TRY(open_queue(driver_, selection_.code->target, queue_, error_));
  is_open_ = true;
  return WIDEN_OK;
}

// lavapipe ends every loop of a thread once they have had 65535 turns in all, and says nothing.
widen_status Session::check_loop_turns(double turns) const {
  constexpr double kMostTurns = 65000;
  if (turns <= kMostTurns ||
      strncmp(selection_.gpu()->backend.device_name(queue_).c_str(), "llvmpipe", 8) != 0) {
    return WIDEN_OK;
  }
  return fail(error_, WIDEN_TARGET_UNAVAILABLE,
              "these sums are too long for lavapipe, which cuts loops short after 65535 turns; "
              "use a GPU or a CPU target");
}

widen_status Session::launch(Launch launch) {
  Pipeline pipeline = nullptr;
  WIDEN_TRY(selection_.pipeline(launch.variant, pipeline, error_));
  const Program *program = nullptr;
  PipelineCall call({nullptr, 0});
  call.buffer(&program, {});
  call.run(pipeline);

  const int outer = assign_coordinates(launch);
  Arguments &arguments = launch.arguments;
  const int64_t longest =
      std::max(arguments.length, *std::max_element(arguments.extents, arguments.extents + 3));
  if (longest > driver_.max_extent) {
    return fail(error_, WIDEN_TARGET_UNAVAILABLE,
                "this call has a run of %" PRId64 " elements, and target %s takes %" PRId64
                "; split the call",
                longest, target_info(selection_.code->target).name, driver_.max_extent);
  }
  int64_t blocks[3] = {0, 0, arguments.extents[2]};
  const bool in_units = program->tile[1] == 0;
  if (in_units) spread_units(program->tile[0], launch.y_is_adjacent ? 1 : 0, arguments);
  for (int at = 0; at < 2; ++at) {
    blocks[at] = divide_up(arguments.extents[at],
                           in_units ? int64_t{1} << arguments.unit_bits[at] : program->tile[at]);
  }
  int64_t repeats = 1;
  const Tensor &some = launch.tensors[__builtin_ctzll(arguments.present)];
  for (int axis = 0; axis < outer; ++axis) repeats *= some.shape[axis];
  for (int64_t index = 0; index < repeats; ++index) {
    for (int slot = 0; slot < kMaxTensors; ++slot) {
      const Tensor &tensor = launch.tensors[slot];
      if (tensor.begin == nullptr) continue;
      arguments.tensors[slot].data = tensor.at(tensor.offset_of(index, outer));
    }
    WIDEN_TRY(launch_grid(*program, blocks, arguments));
  }
  return WIDEN_OK;
}

widen_status Session::launch_grid(const Program &program, const int64_t *blocks,
                                  Arguments &arguments) {
  const uint32_t *most = driver_.max_blocks;
  int64_t *first = arguments.first_block;
  for (first[2] = 0; first[2] < blocks[2]; first[2] += most[2]) {
    for (first[1] = 0; first[1] < blocks[1]; first[1] += most[1]) {
      for (first[0] = 0; first[0] < blocks[0]; first[0] += most[0]) {
        uint32_t part[3];
        for (int at = 0; at < 3; ++at)
          part[at] = std::min<int64_t>(most[at], blocks[at] - first[at]);
        WIDEN_TRY(
            driver_.launch(queue_, program, reinterpret_cast<char *>(&arguments), part, error_));
      }
    }
  }
  return WIDEN_OK;
}

}  // namespace widen::gpu
