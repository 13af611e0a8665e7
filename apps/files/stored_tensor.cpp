#include "apps/files/stored_tensor.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace widen::files {

const StoredType &stored_type(widen_type type) {
  return *std::find_if(std::begin(kStoredTypes), std::end(kStoredTypes),
                       [type](const StoredType &row) { return row.type == type; });
}

bool is_raw_in_npy(widen_type type) {
  return is_type(type) && !is_block(type) && stored_type(type).npy[0] == 'V';
}

std::string listed_name(const StoredType &type) {
  return type.borrows_type ? lower_case(type.safetensors) : info(type.type).name;
}

std::string lower_case(std::string text) {
  for (char &letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

Array decode(const StoredTensor &stored, const std::shared_ptr<char> &file, widen_type raw_type) {
  const widen_type type = stored.type != nullptr ? stored.type->type : raw_type;
  const bool borrows_type = stored.type != nullptr && stored.type->borrows_type;
  const Shape strides = dense_strides(stored.shape, stored.fortran_order);
  const int width = stored.element_bytes;
  char *payload = const_cast<char *>(stored.payload.data());
  if (is_block(stored.block_type))
    return {stored.block_type, stored.shape, strides, {file, payload}};
  if (!stored.big_endian && !borrows_type && reinterpret_cast<uintptr_t>(payload) % width == 0) {
    return {type, stored.shape, strides, {file, payload}};
  }

  Array array = Array::allocate(type, stored.shape);
  array.strides = strides;
  for (int64_t i = 0, count = array.elements(); i < count; ++i) {
    uint64_t bits = read_unsigned(stored.payload.substr(i * width, width));
    if (stored.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    if (borrows_type && bits > INT64_MAX) {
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
