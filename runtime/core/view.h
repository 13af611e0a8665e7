// A checked tensor, the questions that argument checks ask of one, and other views of its elements.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "runtime/tables/extents.h"
#include "runtime/tables/status.h"
#include "runtime/tables/types.h"

namespace widen {

// Strides are in elements, and 0 along an axis of extent 1. Every byte offset fits in 63 bits.
struct View {
  char *data = nullptr;
  widen_type type = WIDEN_NO_TYPE;
  int rank = 0;
  int64_t shape[WIDEN_MAX_RANK];
  int64_t strides[WIDEN_MAX_RANK];
  widen_device device = WIDEN_DEVICE_CPU;

  bool present() const { return type != WIDEN_NO_TYPE; }
  int64_t elements() const;
  char *at(int64_t offset) const { return data + storage_bytes(type, offset); }
  // The offset of the index-th position of the first `axes` axes, counted in row-major order.
  int64_t offset_of(int64_t index, int axes) const;
};

constexpr bool is_on_host(const widen_tensor &tensor) {
  return tensor.device == WIDEN_DEVICE_CPU || tensor.device == WIDEN_DEVICE_DLPACK_CPU;
}

enum class Blocks { kRefused, kAllowed };

// Checks a caller's tensor, which may be absent. NULL data is left to check_data, since some calls
// read nothing.
widen_status make_view(const widen_tensor &tensor, const char *name, View &view, widen_error *error,
                       Blocks blocks = Blocks::kRefused);
widen_status require_view(const widen_tensor &tensor, const char *name, View &view,
                          widen_error *error, Blocks blocks = Blocks::kRefused);
// Refuses a block format unless its records lie whole along `axis`.
widen_status check_records(const View &view, int axis, const char *name, widen_error *error);
// The memory of a view that has passed that check. A block format becomes u8.
View as_bytes(View view, int record_axis);
widen_status check_data(const View &view, const char *name, widen_error *error);

// If the view is on a GPU, makes that the target, or refuses another target.
widen_status follow_device(const View &view, const char *name, widen_target &target,
                           widen_error *error);

// Stretches `view` to `shape` as NumPy does. Returns false, with `view` unchanged, if it cannot.
bool broadcast(View &view, const int64_t *shape, int rank);
// The same, with a message.
widen_status stretch(View &view, const char *name, const int64_t *shape, int rank,
                     widen_error *error);

// The reverse: each axis of stride 0 gets extent 1.
View without_repeats(View view);

bool same_shape(const View &first, const View &second);
Text shape_text(const int64_t *shape, int rank);
inline Text shape_text(const View &view) {
  return shape_text(view.shape, view.rank);
}

// Copies a rows x columns matrix of `bytes`-sized elements. Strides are in elements.
void copy_matrix(const char *from, int64_t from_row_stride, int64_t from_column_stride, char *to,
                 int64_t to_row_stride, int64_t to_column_stride, int64_t rows, int64_t columns,
                 int bytes);

// These rearrange a view's axes for a faster walk over the same elements. `twin` has the shape of
// `view`, and changes in the same way, so that their elements still correspond. Neither may be
// empty.
void swap_axes(View &view, int first, int second);

// Makes the strides of `view` positive and descending.
void sort_axes(View &view, View &twin);

// Joins neighbouring axes that step through memory as one, and drops those of extent 1. At least
// one is left.
void join_axes(std::initializer_list<View *> views);
inline void join_axes(View &view, View &twin) {
  join_axes({&view, &twin});
}

}  // namespace widen
