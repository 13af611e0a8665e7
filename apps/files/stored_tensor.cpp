#include "apps/files/stored_tensor.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace widen::files {

const StoredType &stored_type(widen_type type, bool is_boolean) {
  return *std::find_if(
      std::begin(kStoredTypes), std::end(kStoredTypes),
      [&](const StoredType &row) { return row.type == type && row.borrows_type == is_boolean; });
}

void StoredTensor::set_type(const StoredType &stored) {
  type = stored.type;
  type_name = stored.borrows_type ? lower_case(stored.safetensors) : info(type).name;
  element_bytes = stored.bytes;
  borrows_type = stored.borrows_type;
}

std::string lower_case(std::string text) {
  for (char &letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

Array decode(const StoredTensor &stored, const std::shared_ptr<char> &payload, widen_type type) {
  if (!stored.refusal.empty()) throw std::invalid_argument(stored.refusal);
  const int width = stored.element_bytes;
  const size_t needed =
      is_block(type) ? checked_bytes(stored.shape, info(type)) : checked_bytes(stored.shape, width);
  if (needed != stored.payload.size()) {
    throw std::invalid_argument("the file is damaged: shape " + list_text(stored.shape) +
                                " needs " + std::to_string(needed) + " bytes, but is given " +
                                std::to_string(stored.payload.size()));
  }
  const Shape strides = dense_strides(stored.shape, stored.fortran_order);
  if (is_block(type) || (!stored.big_endian && !stored.borrows_type &&
                         reinterpret_cast<uintptr_t>(payload.get()) % width == 0)) {
    return {type, stored.shape, strides, payload};
  }

  Array array = Array::allocate(type, stored.shape);
  array.strides = strides;
  array.is_boolean = stored.type_name == "bool";
  for (int64_t i = 0, count = array.elements(); i < count; ++i) {
    uint64_t bits = read_unsigned({payload.get() + i * width, static_cast<size_t>(width)});
    if (stored.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    if (array.is_boolean && bits != 0) bits = 1;
    if (stored.borrows_type && bits > INT64_MAX) {
      throw std::invalid_argument("the value " + std::to_string(bits) +
                                  " does not fit i64, the widest integer; save it as float64");
    }
    memcpy(array.at(i), &bits, info(type).bytes());
  }
  return array;
}

// Every supported CPU is little-endian.
uint64_t read_unsigned(std::string_view bytes) {
  uint64_t value = 0;
  memcpy(&value, bytes.data(), bytes.size());
  return value;
}

std::string unsigned_bytes(uint64_t value, int count) {
  return {reinterpret_cast<const char *>(&value), static_cast<size_t>(count)};
}

void require_bytes(const std::string &what, uint64_t needed, uint64_t held) {
  if (needed <= held) return;
  throw std::invalid_argument("the file is truncated: " + what + " needs " +
                              std::to_string(needed) + " bytes, but only " + std::to_string(held) +
                              " remain; save or download it again");
}

}  // namespace widen::files
