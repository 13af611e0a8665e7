// Reading tensors by address: FILE.npy; or FILE:TENSOR, where FILE is safetensors, their index,
// .npz or GGUF; or such a FILE alone, for its only tensor. A wrong address or a bad file throws
// std::invalid_argument, whose message names it.
#pragma once

#include <string>

#include "apps/files/address.h"
#include "apps/files/file_io.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

class TensorFile {
 public:
  explicit TensorFile(const std::string &address);
  // `bytes`, unless they are absent, are those of the address's file.
  TensorFile(Address address, FileBytes bytes);

  // Whether the file gives only the width of its elements.
  bool is_raw() const { return stored_.type == nullptr && !is_block(stored_.block_type); }
  int element_bytes() const { return stored_.element_bytes; }
  // Whether those could be of this type.
  bool may_hold(widen_type raw_type) const;

  // `raw_type`, of that width, is the type of a raw file's elements.
  Array array(widen_type raw_type = WIDEN_NO_TYPE) const;

 private:
  std::string path_;
  FileBytes file_;
  StoredTensor stored_;
};

// Every tensor of a file, even of a type that cannot be read.
Listing list_tensors(const std::string &path, const FileBytes &bytes = {});

}  // namespace widen::files
