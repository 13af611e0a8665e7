// A tensor that keeps its memory alive, whether allocated or mapped from a file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/view.h"

namespace widen::files {

using Shape = std::vector<int64_t>;

// The bytes of a dense tensor. Throws std::invalid_argument for a shape past Widen's limits.
int64_t checked_bytes(const Shape &shape, int element_bytes);
// The same, and a block type's last axis must be whole records.
int64_t checked_bytes(const Shape &shape, const TypeInfo &type);

// An element, exactly: a long double holds every f64 and every i64.
long double load_value(widen_type type, const void *element);

// [2, 3]
inline std::string list_text(const Shape &shape) {
  return shape_text(shape.data(), static_cast<int>(shape.size())).c_str();
}

inline Shape dense_strides(const Shape &shape, bool fortran_order = false) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = fortran_order ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

// The elements fill their memory without gaps, in row-major or any other order of the axes.
// Copies share them. The default is an absent tensor. A block type's shape and strides count
// weights, and its records lie along the axis whose stride is 1.
struct Array {
  widen_type type = WIDEN_NO_TYPE;
  Shape shape;
  Shape strides;  // in elements
  std::shared_ptr<char> data;
  bool is_boolean = false;  // then it is u8, and each element is 0 or 1

  // Row-major and zeroed. Throws std::bad_alloc if there is no room.
  static Array allocate(widen_type type, const Shape &shape);

  bool present() const { return type != WIDEN_NO_TYPE; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return checked_bytes(shape, 1); }
  std::string_view bytes() const;
  bool is_row_major() const;

  // The element at a position in memory, or the record that holds it.
  char *at(int64_t offset) const { return data.get() + storage_bytes(type, offset); }
  long double value(int64_t offset) const;

  // The same elements, with an axis of extent 1 added or taken out. -1 is the last axis.
  Array with_axis(int from_end) const;
  Array without_axis(int from_end) const;
  // With the last two axes exchanged, if it has two.
  Array transposed() const;

  // Valid for as long as this object is.
  widen_tensor tensor() const;
};

}  // namespace widen::files
