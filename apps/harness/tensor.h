// A tensor in guarded memory, with a canary in every byte that is not an element.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "apps/files/array.h"
#include "apps/harness/guarded_memory.h"
#include "runtime/tables/types.h"

namespace widen::harness {

using files::Shape;

// Copies share their elements, as views do.
class Tensor {
 public:
  // An absent tensor.
  Tensor() = default;
  // Without strides it is dense and row-major. The elements too start as canaries.
  Tensor(widen_type type, Shape shape, Shape strides = {}, Guard guard = Guard::kAfter);
  // A view of an array. It has no guards, and so neither memory() nor what is built on that.
  explicit Tensor(const files::Array &array);

  bool present() const { return type_ != WIDEN_NO_TYPE; }
  widen_type type() const { return type_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  const Shape &shape() const { return shape_; }
  const Shape &strides() const { return strides_; }
  const GuardedMemory &memory() const { return *memory_; }

  // Valid for as long as this object is.
  widen_tensor c_tensor() const;

  char *at(int64_t offset) const { return data_ + storage_bytes(type_, offset); }
  // In row-major order of their indices, as are the values. Of a block format, its records.
  std::vector<char *> elements() const;
  std::vector<double> values() const;
  std::vector<double> values_or(double absent) const {
    return present() ? values() : std::vector{absent};
  }
  // The tensor itself, or a block format's weights as f32.
  Tensor decoded() const;
  // Rounds to the tensor's type, and repeats `values` as often as needed.
  const Tensor &assign(const std::vector<double> &values) const;

  // Views. A negative axis counts from the end.
  Tensor slice(int axis, int64_t first, int64_t count) const;
  Tensor with_axes_swapped(int first = -2, int second = -1) const;
  Tensor broadcast_to(const Shape &shape) const;

  // The same layout and bytes, in memory of its own.
  Tensor clone() const;
  // Takes the bytes of a clone.
  void restore(const Tensor &clone) const;
  bool canaries_intact() const;

  // f16[3, 4] strides [1, 5]
  std::string text() const;
  // [2, 1]
  std::string index_text(size_t position) const;

 private:
  size_t axis_index(int axis) const { return axis < 0 ? axis + rank() : axis; }

  widen_type type_ = WIDEN_NO_TYPE;
  Shape shape_;
  Shape strides_;
  std::shared_ptr<GuardedMemory> memory_;
  std::shared_ptr<char> borrowed_;  // in the place of memory_
  char *data_ = nullptr;
};

int64_t element_count(const Shape &shape);

// A block format's weights, as f32.
Tensor decoded(const widen_tensor &blocks);

}  // namespace widen::harness
