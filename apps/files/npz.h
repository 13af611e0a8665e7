// NumPy's .npz format: a zip archive with NAME.npy for each tensor.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include "apps/files/stored_tensor.h"

namespace widen::files {

bool is_zip(std::string_view file);

// Of two with one name, the last counts, as in NumPy. `file` must outlive them.
StoredTensors read_npz(std::string_view file);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage npz_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
