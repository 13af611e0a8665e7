// NumPy's .npz format: a zip archive with NAME.npy for each tensor.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include <optional>

#include "apps/files/file_io.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

bool is_zip(std::string_view file);

// Of its members, tensors or not.
size_t count_npz(std::string_view file);

Listing list_npz(std::string_view file);

// The tensor's .npy file. Without a name, that of the only tensor.
FileBytes npy_in_npz(std::string_view file, const std::optional<std::string> &name);

// `file`, which may be empty, with a row-major tensor added or replaced.
std::string npz_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
