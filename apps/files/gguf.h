// The tensors of GGUF files.
// These read no byte outside `file`, and throw std::invalid_argument for anything wrong with it.
#pragma once

#include "apps/files/gguf_header.h"

namespace widen::files {

// A part of a split model stands for the whole: the first part's keys, and the tensors of them all.
// Its message names the file.
GgufHeader read_gguf(const std::shared_ptr<const File> &file);

// Refuses a tensor that GGUF has no type for, or that would make ggml refuse the whole file.
void require_fit_for_gguf(const std::string &name, widen_type type, const Shape &shape);

// `file`, which may be empty, with a row-major tensor added or replaced.
FileImage gguf_with_tensor(std::string_view file, const std::string &name, const Array &array);

}  // namespace widen::files
