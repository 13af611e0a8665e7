// The tensors of GGUF files.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include <optional>

#include "apps/files/gguf_header.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

Listing list_gguf(std::string_view file);

// Without a name, the file's only tensor.
StoredTensor parse_gguf(std::string_view file, const std::optional<std::string> &name);

// Refuses a tensor that GGUF has no type for, or that would make ggml refuse the whole file.
void require_fit_for_gguf(const std::string &name, widen_type type, const Shape &shape);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage gguf_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
