// The safetensors format: the header's length, a JSON header, and the bytes of every tensor.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include <map>

#include "apps/files/stored_tensor.h"

namespace widen::files {

// Ask is_gguf first: a GGUF file of 123 tensors passes this too.
bool is_safetensors(std::string_view file);

// By name.
StoredTensors read_safetensors(std::string_view file);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage safetensors_with_tensor(std::string_view file, const std::string &name,
                                  const Array &array);

// The index of a checkpoint of several files: each tensor's file, relative to the index's folder.
std::map<std::string, std::string> read_safetensors_index(std::string_view file);

}  // namespace widen::files
