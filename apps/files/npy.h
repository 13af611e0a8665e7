// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "apps/files/stored_tensor.h"

namespace widen::files {

bool is_npy(std::string_view file);

// Reads no byte outside `file`. Throws std::invalid_argument for anything wrong with it.
StoredTensor parse_npy(std::string_view file);

// What precedes the elements of a row-major tensor.
std::string npy_header(widen_type type, const Shape &shape);

}  // namespace widen::files
