// A tensor as a file describes it, and the element types that files can hold.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "apps/files/array.h"
#include "apps/files/file_io.h"

namespace widen::files {

struct StoredType {
  const char *npy;  // the code without its byte order
  const char *safetensors;
  int bytes;
  // Holds the values. It is wider than `bytes`, or signed, for an unsigned type that Widen lacks.
  widen_type type;
  bool borrows_type;
};

// A writer takes the first row of its type. .npy has no code for the types that it saves as raw.
// clang-format off
inline constexpr StoredType kStoredTypes[] = {
    {"f8", "F64",     8, WIDEN_F64,  false},
    {"f4", "F32",     4, WIDEN_F32,  false},
    {"f4", "F32",     4, WIDEN_TF32, false},
    {"f2", "F16",     2, WIDEN_F16,  false},
    {"V2", "BF16",    2, WIDEN_BF16, false},
    {"V1", "F8_E4M3", 1, WIDEN_E4M3, false},
    {"V1", "F8_E5M2", 1, WIDEN_E5M2, false},
    {"f1", "F8_E5M2", 1, WIDEN_E5M2, false},
    {"i1", "I8",      1, WIDEN_I8,   false},
    {"u1", "U8",      1, WIDEN_U8,   false},
    {"i2", "I16",     2, WIDEN_I16,  false},
    {"i4", "I32",     4, WIDEN_I32,  false},
    {"i8", "I64",     8, WIDEN_I64,  false},
    {"b1", "BOOL",    1, WIDEN_U8,   true},
    {"u2", "U16",     2, WIDEN_I32,  true},
    {"u4", "U32",     4, WIDEN_I64,  true},
    {"u8", "U64",     8, WIDEN_I64,  true},
};
// clang-format on

// Not for a block type.
const StoredType &stored_type(widen_type type, bool is_boolean = false);

std::string lower_case(std::string text);

// Text from files may hold anything.
bool is_utf8(std::string_view text);

// With a ? for each byte that is not UTF-8, and each character that a terminal would obey.
std::string terminal_safe(std::string_view text);

// The same, shortened and in quotes.
std::string printable(std::string_view text);

// A file to write: the header, and then bytes that lie elsewhere.
struct FileImage {
  std::string header;
  std::vector<std::string_view> payloads;
};

struct StoredTensor {
  std::string name, type_name;  // as the file has them, so not yet safe to print
  Shape shape;
  std::string_view payload;  // within the file
  std::string refusal;       // why it cannot be read, if it cannot

  widen_type type = WIDEN_NO_TYPE;  // that holds its values; none if raw ones could be of several
  int element_bytes = 0;            // 0 for a block type
  bool is_raw = false;              // the file gives only that width
  bool borrows_type = false, big_endian = false, fortran_order = false;
  uint32_t gguf_type_id = 0;

  std::shared_ptr<const File> file;
  std::function<std::string()> inflate;  // for a member of an archive, gives its .npy file

  void set_type(const StoredType &stored);
};
using StoredTensors = std::vector<StoredTensor>;

// The elements as `type`, in place if they can be used as they lie in `payload`. The type is the
// tensor's own or, if that is raw, any of its width.
Array decode(const StoredTensor &stored, const std::shared_ptr<char> &payload, widen_type type);

// One whose name an earlier one has, or NULL.
template <typename Named>
const Named *find_twin(const std::vector<Named> &all) {
  std::unordered_set<std::string_view> names;
  for (const Named &each : all) {
    if (!names.insert(each.name).second) return &each;
  }
  return nullptr;
}

// A little-endian number of up to 8 bytes.
uint64_t read_unsigned(std::string_view bytes);
std::string unsigned_bytes(uint64_t value, int count);

// Throws std::invalid_argument unless `what`, of `needed` bytes, fits in the `held` that remain.
void require_bytes(const std::string &what, uint64_t needed, uint64_t held);

}  // namespace widen::files
