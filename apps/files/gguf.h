// GGUF files, versions 2 and 3.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include <string_view>
#include <vector>

#include "apps/files/stored_tensor.h"

namespace widen::files {

inline constexpr std::string_view kGgufMagic = "GGUF";

// The header's length bounds its strings and arrays too, and so the time to read it.
inline constexpr uint64_t kLongestGgufHeader = 1 << 28;
inline constexpr uint64_t kMostGgufTensors = 1 << 20;
inline constexpr uint64_t kLargestGgufAlignment = 1 << 21;

// In the order of their ids.
// clang-format off
enum class GgufValue : uint32_t {
  kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kArray, kU64, kI64, kF64
};
// clang-format on

struct GgufKey {
  std::string_view name;
  GgufValue type;
  // As stored, and known to be whole. A string starts with its u64 length, and an array with the
  // u32 type and the u64 count of its elements.
  std::string_view bytes;
};

// Its views are of the file. The default is the header of a file that holds nothing.
struct GgufHeader {
  uint32_t version = 3;
  uint64_t alignment = 32;
  std::vector<GgufKey> keys;         // both in the file's order
  StoredTensors tensors;             // one of a type of unknown size has all up to the next
  std::shared_ptr<const File> file;  // that holds the keys, once read_gguf has set it

  const GgufKey *find_key(std::string_view name) const;
};

bool is_gguf(std::string_view file);
GgufHeader read_gguf_header(std::string_view file);

// A part of a split model stands for the whole: the first part's keys, and the tensors of them all.
// Its message names the file.
GgufHeader read_gguf(const std::shared_ptr<const File> &file);

// Refuses a tensor that GGUF has no type for, or that would make ggml refuse the whole file.
void require_fit_for_gguf(const std::string &name, widen_type type, const Shape &shape);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage gguf_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
