// Reading and writing the tensors of .npy, .npz, GGUF and safetensors files. A wrong address or a
// bad file throws std::invalid_argument, whose message names it.
#pragma once

#include <string>

#include "apps/files/address.h"
#include "apps/files/array.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

// Every tensor of a file, even of a type that cannot be read.
StoredTensors list_tensors(const std::string &path, Access access = Access::kMap);

// FILE:TENSOR, or FILE alone for its only tensor.
StoredTensor find_tensor(const std::string &address);

// `type` is as for decode().
Array read_array(const StoredTensor &stored, widen_type type);

// These refuse what is plainly no place for a tensor, or for this one, so that it need not be
// computed first. The type may be absent, and the shape left out, while they are not known.
void check_destination(const std::string &address);
void check_fit(const std::string &address, widen_type type, const Shape &shape = {});

// Writes atomically. A file's other tensors and its metadata stay. Throws std::logic_error unless
// the array is row-major.
void write_tensor(const std::string &address, const Array &array);

}  // namespace widen::files
