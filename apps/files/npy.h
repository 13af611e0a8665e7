// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "apps/files/stored_tensor.h"

namespace widen::files {

bool is_npy(std::string_view file);

// Of a file of `size` bytes, whose `start` holds at least the header. The tensor has no name. Reads
// no byte outside `start`, and throws std::invalid_argument for anything wrong with it.
StoredTensor read_npy(std::string_view start, uint64_t size);

// What precedes the elements of a row-major tensor.
std::string npy_header(const Array &array);

}  // namespace widen::files
