#include "runtime/ops/cast/blocks.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/core/magnitudes.h"
#include "runtime/core/pipeline_call.h"
#include "runtime/reference/blocks.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/cast_spec.h"

namespace widen {
namespace {

// A task converts up to this many elements, which with their copy stay in L2.
constexpr int64_t kTaskElements = 16384;

// Consecutive elements along the record axis.
struct Run {
  widen_type type;
  char *data;
  int64_t stride;
  int64_t row_stride = 0;  // to the next such run, in the units of a pipeline's buffer

  char *at(int64_t index) const { return data + storage_bytes(type, index * stride); }
  bool is_direct() const { return stride == 1; }
};

void cast_with_reference(const Run &in, const Run &out, int64_t count) {
  for (int64_t first = 0; first < count; first += kGroupLength) {
    if (is_block(in.type)) {
      const reference::WeightGroup group(in.type, in.at(first), first);
      for (int64_t k = first; k < first + kGroupLength; ++k)
        reference::store_double(out.type, group.weight(k), out.at(k));
    } else {
      float values[kGroupLength];
      for (int k = 0; k < kGroupLength; ++k)
        reference::convert(in.type, in.at(first + k), WIDEN_F32, &values[k]);
      reference::write_record(out.type, values, out.at(first));
    }
  }
}

// The pipeline takes contiguous rows, so a side with another stride passes through the workspace.
bool cast_with_pipeline(Pipeline pipeline, const Run &in, const Run &out, int64_t count,
                        int64_t rows, Workspace workspace) {
  const auto copy = [count](const Run &from, const Run &to) {
    copy_matrix(from.data, 0, from.stride, to.data, 0, to.stride, 1, count, info(to.type).bytes());
  };
  const Run from = in.is_direct() ? in : Run{in.type, workspace.data, 1};
  const Run to = out.is_direct() ? out : Run{out.type, workspace.data, 1};
  if (!in.is_direct()) copy(in, from);
  PipelineCall call({});
  for (const Run &side : {from, to})
    call.buffer(side.data, {{buffer_extent(side.type, count), 1}, {rows, side.row_stride}});
  if (!call.run(pipeline)) return false;
  if (!out.is_direct()) copy(to, out);
  return true;
}

// A quick test, which clears nearly every group.
bool may_reach(const Run &group, int64_t least) {
  const TypeInfo &type = info(group.type);
  if (type.is_integer()) return type.bytes() > 2;
  return any_reaches(group.type, group.data, kGroupLength, group.stride, least);
}

}  // namespace

widen_status find_record_axis(const View &view, const char *name, int &axis, widen_error *error) {
  for (axis = view.rank - 1; axis >= 0; --axis) {
    if (view.strides[axis] == 1) return check_records(view, axis, name, error);
  }
  return WIDEN_INVALID(error,
                       "%s is %s of shape %s, but needs an axis of stride 1 whose extent is a "
                       "multiple of %d",
                       name, info(view.type).name, shape_text(view).c_str(),
                       info(view.type).record_elements);
}

widen_status check_scales_fit(View in, widen_type format, int record_axis,
                              const Execution &execution, widen_error *error) {
  const int last = in.rank - 1;
  swap_axes(in, record_axis, last);
  const float limit = block_overflow(format);
  int64_t suspect = 0;
  reference::store_double(in.type, limit / 2, &suspect);
  const int64_t length = in.shape[last];
  const int64_t across = divide_up(length, kTaskElements);
  std::atomic<const char *> too_large{nullptr};
  const auto task = [&](int64_t index, Workspace) {
    const Run row{in.type, in.at(in.offset_of(index / across, last)), in.strides[last]};
    const int64_t begin = index % across * kTaskElements;
    for (int64_t at = begin; at < std::min(begin + kTaskElements, length); at += kGroupLength) {
      if (!may_reach({row.type, row.at(at), row.stride}, suspect)) continue;
      for (int64_t k = at; k < at + kGroupLength; ++k) {
        float value = 0;
        reference::convert(in.type, row.at(k), WIDEN_F32, &value);
        if (std::fabs(value) >= limit) too_large = row.at(k);
      }
    }
    return true;
  };
  const int32_t threads =
      execution.threads_for(static_cast<double>(in.elements()), 4 * kTaskElements);
  WIDEN_TRY(execution.run(in.elements() / length * across, threads, 0, task, error));
  if (too_large == nullptr) return WIDEN_OK;
  return fail(error, WIDEN_COULD_OVERFLOW,
              "%.9g is too large for %s, whose f16 scale holds only magnitudes below %.9g",
              reference::load_double(in.type, too_large), info(format).name, limit);
}

widen_status cast_blocks(View in, View out, int record_axis, Pipeline pipeline,
                         const Execution &execution, widen_error *error) {
  const int last = in.rank - 1;
  for (View *view : {&in, &out}) swap_axes(*view, record_axis, last);
  const int64_t length = in.shape[last];
  const int64_t across = divide_up(length, kTaskElements);
  const int64_t width = std::min(length, kTaskElements);
  // Short rows, such as a head's keys, go to the pipeline many at a time.
  const auto row_stride = [&](const View &view) {
    return last > 0 ? buffer_extent(view.type, view.strides[last - 1]) : 0;
  };
  const auto is_direct = [&](const View &view) {
    return view.strides[last] == 1 && fits_stride(row_stride(view));
  };
  const int64_t rows = last > 0 ? in.shape[last - 1] : 1;
  const int64_t height =
      pipeline != nullptr && is_direct(in) && is_direct(out) ? kTaskElements / width : 1;
  const int64_t down = divide_up(rows, height);
  const auto task = [&](int64_t index, Workspace workspace) {
    const int64_t first = index % across * width;
    const int64_t top = index / across % down * height;
    const auto run_of = [&](const View &view) {
      const int64_t row = view.offset_of(index / across / down * rows + top, last);
      return Run{view.type, view.at(row + first * view.strides[last]), view.strides[last],
                 height > 1 ? row_stride(view) : 0};
    };
    const int64_t count = std::min(width, length - first);
    if (pipeline == nullptr) cast_with_reference(run_of(in), run_of(out), count);
    return pipeline == nullptr || cast_with_pipeline(pipeline, run_of(in), run_of(out), count,
                                                     std::min(height, rows - top), workspace);
  };
  const View &plain = is_block(in.type) ? out : in;
  return execution.run(in.elements() / length / rows * down * across,
                       execution.threads_for(static_cast<double>(in.elements()), 4 * kTaskElements),
                       plain.strides[last] == 1 ? 0 : storage_bytes(plain.type, width), task,
                       error);
}

}  // namespace widen
