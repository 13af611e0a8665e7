// How a session gets tensors onto the device and back.
#include <algorithm>
#include <cstdlib>

#include "runtime/gpu/session.h"

namespace widen::gpu {
namespace {

Tensor bounded(const View &view) {
  Tensor tensor{view};
  if (!view.present() || view.elements() == 0) return tensor;
  int64_t low = 0;
  int64_t high = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    (view.strides[axis] < 0 ? low : high) += view.strides[axis] * (view.shape[axis] - 1);
  }
  tensor.begin = view.at(low);
  tensor.end = view.at(high + 1);
  return tensor;
}

// Without gaps, and with its axes in the same order. A broadcast axis stays one.
View compacted(const View &view) {
  View compact = view;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t own = llabs(view.strides[axis]);
    compact.strides[axis] = own != 0 ? 1 : 0;
    for (int other = 0; other < view.rank; ++other) {
      const int64_t theirs = llabs(view.strides[other]);
      if (theirs != 0 && (theirs < own || (theirs == own && other > axis))) {
        compact.strides[axis] *= view.shape[other];
      }
    }
  }
  return compact;
}

void copy_view(View from, View to) {
  gpu::sort_axes(to, from);
  while (to.rank < 2) {
    from = with_axis(from, 1, 0);
    to = with_axis(to, 1, 0);
  }
  const int axes = to.rank - 2;
  const int64_t rows = to.shape[axes];
  const int64_t columns = to.shape[axes + 1];
  for (int64_t index = 0, count = to.elements() / rows / columns; index < count; ++index) {
    copy_matrix(from.at(from.offset_of(index, axes)), from.strides[axes], from.strides[axes + 1],
                to.at(to.offset_of(index, axes)), to.strides[axes], to.strides[axes + 1], rows,
                columns, info(to.type).bytes());
  }
}

}  // namespace

Temporaries *kept_temporaries = nullptr;

widen_status Session::temporary(const View &view, Tensor &tensor) {
  int64_t elements = view.elements() != 0 ? 1 : 0;
  for (int axis = 0; axis < view.rank && elements != 0; ++axis) {
    elements += view.strides[axis] * (view.shape[axis] - 1);
  }
  View placed = view;
  if (elements != 0) {
    Temporaries &all = kept_temporaries != nullptr ? *kept_temporaries : own_temporaries_;
    auto &block = all.blocks[temporary_count_++];
    if (const int64_t bytes = storage_bytes(view.type, elements); block.bytes < bytes) {
      void *memory = nullptr;
      WIDEN_TRY(driver_.allocate(queue_, bytes, &memory, error_));
      if (block.memory != nullptr) driver_.release(queue_, block.memory);
      block = {memory, bytes};
    }
    placed.data = static_cast<char *>(block.memory);
  }
  tensor = bounded(placed);
  return WIDEN_OK;
}

widen_status Session::check_waiting() const {
  const auto check = selection_.gpu()->backend.check_waiting;
  return check != nullptr ? check(queue_, error_) : WIDEN_OK;
}

widen_status Session::output(const View &view, Tensor &tensor) {
  if (view.present() && view.device == WIDEN_DEVICE_CPU) {
    if (view.elements() != 0) WIDEN_TRY(check_waiting());
    return temporary(compacted(view), tensor);
  }
  tensor = bounded(view);
  const auto check = selection_.gpu()->backend.check_memory;
  return check != nullptr && tensor.begin != nullptr ? check(queue_, tensor.data, error_)
                                                     : WIDEN_OK;
}

widen_status Session::input(const View &view, Tensor &tensor) {
  WIDEN_TRY(output(view, tensor));
  return transfer(view, tensor, true);
}

widen_status Session::finish(const View &view, const Tensor &tensor) {
  return transfer(view, tensor, false);
}

widen_status Session::fetch(const View &view, Scratch &room, char *&data) {
  WIDEN_TRY(check_waiting());
  Tensor tensor;
  WIDEN_TRY(input(view, tensor));
  WIDEN_TRY(room.reserve(tensor.end - tensor.begin, error_));
  data = room.data() + (tensor.data - tensor.begin);
  return driver_.download(queue_, room.data(), tensor.begin, tensor.end - tensor.begin, error_);
}

// The gaps in a host tensor are not ours to touch, so such a tensor passes through scratch.
widen_status Session::transfer(const View &host, const Tensor &tensor, bool upload) {
  if (host.device != WIDEN_DEVICE_CPU || tensor.begin == nullptr) return WIDEN_OK;
  const int64_t bytes = tensor.end - tensor.begin;
  const bool direct = std::equal(host.strides, host.strides + host.rank, tensor.strides);
  Scratch scratch(context_);
  const View strided = without_repeats(host);
  View dense = compacted(strided);
  if (!direct) {
    WIDEN_TRY(scratch.reserve(bytes, error_));
    dense.data = scratch.data();
  }
  if (upload) {
    if (!direct) copy_view(strided, dense);
    return driver_.upload(queue_, tensor.data, dense.data, bytes, error_);
  }
  WIDEN_TRY(driver_.download(queue_, dense.data, tensor.data, bytes, error_));
  if (!direct) copy_view(dense, strided);
  return WIDEN_OK;
}

}  // namespace widen::gpu
