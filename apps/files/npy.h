// NumPy's formats: .npy in versions 1 to 3, and .npz, a zip archive with NAME.npy for each tensor.
// These read no byte outside the file, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include "apps/files/stored_tensor.h"

namespace widen::files {

bool is_npy(std::string_view file);

// Of a file of `size` bytes, whose `start` holds at least the header. The tensor has no name.
StoredTensor read_npy(std::string_view start, uint64_t size);

// What precedes the elements of a row-major tensor.
std::string npy_header(const Array &array);

bool is_zip(std::string_view file);

// Of two with one name, the last counts, as in NumPy. `file` must outlive them.
StoredTensors read_npz(std::string_view file);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage npz_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
