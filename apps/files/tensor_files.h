// Reading tensors from .npy, .npz, GGUF and safetensors files, and through a safetensors index. A
// wrong address or a bad file throws std::invalid_argument, whose message names it.
#pragma once

#include "apps/files/address.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

// Every tensor of a file, even of a type that cannot be read.
StoredTensors list_tensors(const std::string &path, Access access = Access::kMap);

// FILE:TENSOR, or FILE alone for its only tensor.
StoredTensor find_tensor(const std::string &address);

// `type` is as for decode().
Array read_array(const StoredTensor &stored, widen_type type);

}  // namespace widen::files
