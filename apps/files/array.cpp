#include "apps/files/array.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <stdexcept>

#include "runtime/reference/blocks.h"
#include "runtime/reference/convert.h"

namespace widen::files {

int64_t checked_bytes(const Shape &shape, int element_bytes) {
  if (shape.size() > WIDEN_MAX_RANK) {
    throw std::invalid_argument("rank " + std::to_string(shape.size()) + " is past the limit of " +
                                std::to_string(WIDEN_MAX_RANK) + "; merge some axes");
  }
  // Empty axes are left out, so that the strides of an empty tensor fit too.
  int64_t bytes = element_bytes;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > kMaxExtent) {
      throw std::invalid_argument("shape " + list_text(shape) + " has an axis past the limit of " +
                                  std::to_string(kMaxExtent));
    }
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      throw std::invalid_argument("shape " + list_text(shape) + " is too large for any memory");
    }
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : bytes;
}

int64_t checked_bytes(const Shape &shape, const TypeInfo &type) {
  if (!type.is_block()) return checked_bytes(shape, type.bytes());
  if (shape.empty() || shape.back() % type.record_elements != 0) {
    throw std::invalid_argument("shape " + list_text(shape) + " cannot be " + type.name +
                                ", whose last axis must be a multiple of " +
                                std::to_string(type.record_elements));
  }
  // No weight takes two bytes, so the records' bytes fit if that many do.
  return type.storage_bytes(checked_bytes(shape, 2) / 2);
}

long double load_value(widen_type type, const void *element) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (is_integer(type)) return reference::load_integer(type, element);
  return reference::load_double(type, element);
}

Array Array::allocate(widen_type type, const Shape &shape) {
  const int64_t bytes = checked_bytes(shape, info(type));
  std::shared_ptr<char> data(static_cast<char *>(std::calloc(std::max<int64_t>(bytes, 1), 1)),
                             std::free);
  if (data == nullptr) throw std::bad_alloc();
  return {type, shape, dense_strides(shape), data};
}

std::string_view Array::bytes() const {
  return {data.get(), static_cast<size_t>(storage_bytes(type, elements()))};
}

bool Array::is_row_major() const {
  const Shape dense = dense_strides(shape);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return elements() == 0;
  }
  return true;
}

long double Array::value(int64_t offset) const {
  if (is_block(type)) return reference::WeightGroup(type, at(offset), offset).weight(offset);
  return load_value(type, at(offset));
}

Array Array::with_axis(int from_end) const {
  Array more = *this;
  more.shape.insert(more.shape.end() + (1 + from_end), 1);
  more.strides.insert(more.strides.end() + (1 + from_end), 0);
  return more;
}

Array Array::without_axis(int from_end) const {
  Array fewer = *this;
  fewer.shape.erase(fewer.shape.end() + from_end);
  fewer.strides.erase(fewer.strides.end() + from_end);
  return fewer;
}

Array Array::transposed() const {
  Array transposed = *this;
  if (rank() < 2) return transposed;
  std::swap(transposed.shape.end()[-1], transposed.shape.end()[-2]);
  std::swap(transposed.strides.end()[-1], transposed.strides.end()[-2]);
  return transposed;
}

widen_tensor Array::tensor() const {
  if (!present()) return {};
  return {data.get(), type, rank(), shape.data(), strides.data(), WIDEN_DEVICE_CPU};
}

}  // namespace widen::files
