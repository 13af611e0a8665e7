// The safetensors format: the header's length, a JSON header, and the bytes of every tensor.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include <optional>

#include "apps/files/stored_tensor.h"

namespace widen::files {

// Ask is_gguf first: a GGUF file of 123 tensors passes this too.
bool is_safetensors(std::string_view file);

size_t count_safetensors(std::string_view file);
Listing list_safetensors(std::string_view file);

// Without a name, the file's only tensor.
StoredTensor parse_safetensors(std::string_view file, const std::optional<std::string> &name);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
