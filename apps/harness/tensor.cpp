#include "apps/harness/tensor.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "apps/harness/problem.h"
#include "runtime/ops/entry_points.h"
#include "runtime/reference/convert.h"

namespace widen::harness {
namespace {

using files::dense_strides;
using files::list_text;

// Large in every type, so that a sum that strays into it is far off. It is no NaN, which would
// let an output that was never written pass for one.
constexpr char kCanary = 0x6B;

}  // namespace

int64_t element_count(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Tensor::Tensor(widen_type type, Shape shape, Shape strides, Guard guard)
    : type_(type), shape_(std::move(shape)), strides_(std::move(strides)) {
  if (strides_.empty()) strides_ = dense_strides(shape_);
  int64_t lowest = 0;
  int64_t end = 0;
  if (element_count(shape_) > 0) {
    end = 1;
    for (int axis = 0; axis < rank(); ++axis) {
      const int64_t reach = strides_[axis] * (shape_[axis] - 1);
      (reach < 0 ? lowest : end) += reach;
    }
  }
  memory_ = std::make_shared<GuardedMemory>(storage_bytes(type, end - lowest), guard);
  data_ = memory_->data() - storage_bytes(type, lowest);
  std::fill(memory_->begin(), memory_->end(), kCanary);
}

Tensor::Tensor(const files::Array &array)
    : type_(array.type),
      shape_(array.shape),
      strides_(array.strides),
      borrowed_(array.data),
      data_(borrowed_.get()) {}

widen_tensor Tensor::c_tensor() const {
  const int64_t *strides = strides_ == dense_strides(shape_) ? nullptr : strides_.data();
  return {data_, type_, rank(), shape_.data(), strides, WIDEN_DEVICE_CPU};
}

std::vector<char *> Tensor::elements() const {
  std::vector<char *> found = {data_};
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t each = strides_[axis] == 1 && shape_[axis] > 1 ? info(type_).record_elements : 1;
    const int64_t step = storage_bytes(type_, strides_[axis] * each);
    std::vector<char *> deeper;
    deeper.reserve(found.size() * shape_[axis]);
    for (char *first : found) {
      for (int64_t index = 0; index < shape_[axis] / each; ++index)
        deeper.push_back(first + index * step);
    }
    found = std::move(deeper);
  }
  return found;
}

std::vector<double> Tensor::values() const {
  std::vector<double> found;
  for (const char *element : elements()) found.push_back(reference::load_double(type_, element));
  return found;
}

Tensor decoded(const widen_tensor &blocks) {
  Tensor weights(WIDEN_F32, {blocks.shape, blocks.shape + blocks.rank});
  const widen_context context = make_context(WIDEN_TARGET_REFERENCE);
  const widen_cast_args args{sizeof(args), &context, blocks, weights.c_tensor(), 0, {}};
  call_or_throw(cast, with_reference(), &args);
  return weights;
}

Tensor Tensor::decoded() const {
  return is_block(type_) ? harness::decoded(c_tensor()) : *this;
}

const Tensor &Tensor::assign(const std::vector<double> &values) const {
  size_t next = 0;
  for (char *element : elements()) {
    reference::store_double(type_, values[next++ % values.size()], element);
  }
  return *this;
}

Tensor Tensor::slice(int axis, int64_t first, int64_t count) const {
  Tensor view = *this;
  view.data_ = at(first * strides_[axis_index(axis)]);
  view.shape_[axis_index(axis)] = count;
  return view;
}

Tensor Tensor::with_axes_swapped(int first, int second) const {
  Tensor view = *this;
  std::swap(view.shape_[axis_index(first)], view.shape_[axis_index(second)]);
  std::swap(view.strides_[axis_index(first)], view.strides_[axis_index(second)]);
  return view;
}

Tensor Tensor::broadcast_to(const Shape &shape) const {
  Tensor view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 1) view.strides_[axis] = 0;
  }
  view.strides_.insert(view.strides_.begin(), shape.size() - shape_.size(), 0);
  view.shape_ = shape;
  return view;
}

Tensor Tensor::clone() const {
  Tensor copy = *this;
  const Guard guard = memory_->data() == memory_->begin() ? Guard::kBefore : Guard::kAfter;
  copy.memory_ = std::make_shared<GuardedMemory>(memory_->size(), guard);
  copy.data_ = copy.memory_->data() + (data_ - memory_->data());
  copy.restore(*this);
  return copy;
}

void Tensor::restore(const Tensor &clone) const {
  std::copy(clone.memory_->begin(), clone.memory_->end(), memory_->begin());
}

bool Tensor::canaries_intact() const {
  std::string bytes(memory_->begin(), memory_->end());
  for (const char *element : elements()) {
    memset(&bytes[element - memory_->begin()], kCanary, info(type_).bytes());
  }
  return bytes == std::string(bytes.size(), kCanary);
}

std::string Tensor::text() const {
  const std::string dense = info(type_).name + list_text(shape_);
  return strides_ == dense_strides(shape_) ? dense : dense + " strides " + list_text(strides_);
}

std::string Tensor::index_text(size_t position) const {
  Shape index(shape_.size());
  for (size_t axis = shape_.size(); axis-- > 0;) {
    index[axis] = static_cast<int64_t>(position % shape_[axis]);
    position /= shape_[axis];
  }
  return list_text(index);
}

}  // namespace widen::harness
