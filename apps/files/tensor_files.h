// Tensors by address: FILE.npy; or FILE:TENSOR, where FILE is safetensors, their index, or .npz; or
// such a FILE alone, for its only tensor.
// A wrong address or a bad file throws std::invalid_argument, whose message names it.
#pragma once

#include <string>

#include "apps/files/file_io.h"
#include "apps/files/stored_tensor.h"

namespace widen::files {

class TensorFile {
 public:
  explicit TensorFile(const std::string &address);

  // Whether the file gives only the width of its elements.
  bool is_raw() const { return stored_.type == nullptr; }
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

// Refuses what is plainly no place for a tensor, so that it need not be computed first.
void check_destination(const std::string &address);

// Writes a row-major array atomically. With FILE:TENSOR the file's other tensors stay.
void write_tensor(const std::string &address, const Array &array);

}  // namespace widen::files
