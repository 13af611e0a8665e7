#include "runtime/core/view.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "runtime/tables/spec.h"
#include "runtime/tables/targets.h"

namespace widen {
namespace {

// Leaves room to add a few offsets without overflow.
constexpr int64_t kMaxSpanBytes = int64_t{1} << 60;

template <int kBytes>
void copy_elements(const char *from, int64_t from_row_stride, int64_t from_column_stride, char *to,
                   int64_t to_row_stride, int64_t to_column_stride, int64_t rows, int64_t columns) {
  // Strips keep a transposed side within a few cache lines.
  constexpr int64_t kStrip = 16;
  for (int64_t first = 0; first < columns; first += kStrip) {
    const int64_t end = std::min(columns, first + kStrip);
    for (int64_t row = 0; row < rows; ++row) {
      // Rolled, so short a loop loses a third of its speed where it straddles two lines of code.
#pragma GCC unroll 4
      for (int64_t column = first; column < end; ++column) {
        memcpy(to + (row * to_row_stride + column * to_column_stride) * kBytes,
               from + (row * from_row_stride + column * from_column_stride) * kBytes, kBytes);
      }
    }
  }
}

}  // namespace

int64_t View::elements() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
  return count;
}

int64_t View::offset_of(int64_t index, int axes) const {
  int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0 && index != 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

widen_status make_view(const widen_tensor &tensor, const char *name, View &view, widen_error *error,
                       Blocks blocks) {
  view.data = static_cast<char *>(tensor.data);
  view.type = tensor.type;
  view.rank = 0;
  view.device = is_on_host(tensor) ? WIDEN_DEVICE_CPU : tensor.device;
  if (tensor.type == WIDEN_NO_TYPE && tensor.data == nullptr) return WIDEN_OK;
  if (!is_type(tensor.type)) {
    return WIDEN_INVALID(error, "%s.type is %d, which is none of %s", name, tensor.type,
                         type_names().c_str());
  }
  if (is_block(tensor.type) && blocks == Blocks::kRefused) {
    return WIDEN_INVALID(error, "%s is %s, but a block format can only be a GEMM's b, or be cast",
                         name, info(tensor.type).name);
  }
  if (!is_on_host(tensor) && tensor.device != WIDEN_DEVICE_CUDA &&
      tensor.device != WIDEN_DEVICE_VULKAN) {
    return WIDEN_INVALID(error, "%s.device is %d, which is no widen_device", name, tensor.device);
  }
  if (tensor.rank < 0 || tensor.rank > WIDEN_MAX_RANK) {
    return WIDEN_INVALID(error, "%s.rank is %d; the limit is %d", name, tensor.rank,
                         WIDEN_MAX_RANK);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) {
    return WIDEN_INVALID(error, "%s.shape is NULL, but its rank is %d", name, tensor.rank);
  }
  const int64_t bytes = is_block(tensor.type) ? 1 : info(tensor.type).bytes();
  if ((reinterpret_cast<uintptr_t>(tensor.data) & (bytes - 1)) != 0) {
    return WIDEN_INVALID(error, "%s.data is not aligned to the %" PRId64 " bytes of one %s", name,
                         bytes, info(tensor.type).name);
  }
  view.rank = tensor.rank;
  int64_t count = 1;
  __int128 span = 0;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    const int64_t extent = tensor.shape[axis];
    if (extent < 0 || extent > kMaxExtent) {
      return WIDEN_INVALID(error, "%s.shape[%d] is %" PRId64 "; it must be from 0 to %" PRId64,
                           name, axis, extent, kMaxExtent);
    }
    const int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : count;
    view.shape[axis] = extent;
    view.strides[axis] = extent > 1 ? stride : 0;
    const __int128 reach = static_cast<__int128>(view.strides[axis]) * (extent - 1) * bytes;
    span += reach < 0 ? -reach : reach;
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) ||
        count > kMaxSpanBytes || span > kMaxSpanBytes) {
      return WIDEN_INVALID(
          error, "%s has more than 2^60 elements or bytes; check its shape and strides", name);
    }
  }
  return WIDEN_OK;
}

widen_status require_view(const widen_tensor &tensor, const char *name, View &view,
                          widen_error *error, Blocks blocks) {
  WIDEN_TRY(make_view(tensor, name, view, error, blocks));
  return view.present() ? WIDEN_OK : WIDEN_INVALID(error, "%s is missing: its type is 0", name);
}

widen_status check_records(const View &view, int axis, const char *name, widen_error *error) {
  if (!is_block(view.type)) return WIDEN_OK;
  const TypeInfo &type = info(view.type);
  if (view.shape[axis] % type.record_elements != 0) {
    return WIDEN_INVALID(error,
                         "%s has %" PRId64 " weights along axis %d, but %s needs a multiple of %d",
                         name, view.shape[axis], axis, type.name, type.record_elements);
  }
  for (int each = 0; each < view.rank && view.elements() > 0; ++each) {
    if (each == axis ? view.strides[each] == 1 : view.strides[each] % type.record_elements == 0)
      continue;
    return WIDEN_INVALID(error,
                         "%s has strides %s, but %s needs 1 along axis %d, and elsewhere multiples "
                         "of %d; is it transposed?",
                         name, shape_text(view.strides, view.rank).c_str(), type.name, axis,
                         type.record_elements);
  }
  return WIDEN_OK;
}

View as_bytes(View view, int record_axis) {
  if (!is_block(view.type)) return view;
  for (int axis = 0; axis < view.rank; ++axis) {
    int64_t &counted = axis == record_axis ? view.shape[axis] : view.strides[axis];
    counted = storage_bytes(view.type, counted);
  }
  view.type = WIDEN_U8;
  return view;
}

widen_status check_data(const View &view, const char *name, widen_error *error) {
  if (!view.present() || view.data != nullptr || view.elements() == 0) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s.data is NULL", name);
}

widen_status follow_device(const View &view, const char *name, widen_target &target,
                           widen_error *error) {
  if (view.device == WIDEN_DEVICE_CPU || !view.present()) return WIDEN_OK;
  const widen_target own =
      view.device == WIDEN_DEVICE_CUDA ? WIDEN_TARGET_CUDA : WIDEN_TARGET_VULKAN;
  if (target == WIDEN_TARGET_HOST) target = own;
  if (target == own) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s is in the memory of %s, but this call runs on %s", name,
                       target_info(own).name, target_info(target).name);
}

bool broadcast(View &view, const int64_t *shape, int rank) {
  const int added = rank - view.rank;
  if (added < 0) return false;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] != 1 && view.shape[axis] != shape[axis + added]) return false;
  }
  for (int axis = rank - 1; axis >= 0; --axis) {
    view.strides[axis] = axis >= added ? view.strides[axis - added] : 0;
    view.shape[axis] = shape[axis];
  }
  view.rank = rank;
  return true;
}

widen_status stretch(View &view, const char *name, const int64_t *shape, int rank,
                     widen_error *error) {
  if (broadcast(view, shape, rank)) return WIDEN_OK;
  return WIDEN_INVALID(error, "%s has shape %s, which does not broadcast to %s", name,
                       shape_text(view).c_str(), shape_text(shape, rank).c_str());
}

View without_repeats(View view) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  return view;
}

bool same_shape(const View &first, const View &second) {
  return first.rank == second.rank &&
         std::equal(first.shape, first.shape + first.rank, second.shape);
}

Text shape_text(const int64_t *shape, int rank) {
  Text text;
  text.add("[");
  for (int axis = 0; axis < rank; ++axis) text.add("%s%" PRId64, axis > 0 ? ", " : "", shape[axis]);
  return text.add("]");
}

void copy_matrix(const char *from, int64_t from_row_stride, int64_t from_column_stride, char *to,
                 int64_t to_row_stride, int64_t to_column_stride, int64_t rows, int64_t columns,
                 int bytes) {
  const auto copy = bytes == 1   ? copy_elements<1>
                    : bytes == 2 ? copy_elements<2>
                    : bytes == 4 ? copy_elements<4>
                                 : copy_elements<8>;
  copy(from, from_row_stride, from_column_stride, to, to_row_stride, to_column_stride, rows,
       columns);
}

void swap_axes(View &view, int first, int second) {
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
}

void sort_axes(View &view, View &twin) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] < 0) {
      for (View *each : {&view, &twin}) {
        each->data = each->at((each->shape[axis] - 1) * each->strides[axis]);
        each->strides[axis] = -each->strides[axis];
      }
    }
    for (int at = axis; at > 0 && view.strides[at - 1] < view.strides[at]; --at) {
      swap_axes(view, at - 1, at);
      swap_axes(twin, at - 1, at);
    }
  }
}

void join_axes(std::initializer_list<View *> views) {
  const View &view = **views.begin();
  int rank = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t extent = view.shape[axis];
    if (extent == 1) continue;
    bool joins = rank > 0;
    for (const View *each : views)
      joins = joins && each->strides[rank - 1] == each->strides[axis] * extent;
    if (!joins) ++rank;
    for (View *each : views) {
      each->shape[rank - 1] = joins ? each->shape[rank - 1] * extent : extent;
      each->strides[rank - 1] = each->strides[axis];
    }
  }
  for (View *each : views) {
    each->rank = std::max(rank, 1);
    if (rank > 0) continue;
    each->shape[0] = 1;
    each->strides[0] = 1;
  }
}

}  // namespace widen
