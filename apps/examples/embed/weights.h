#pragma once

#include <fstream>
#include <map>
#include <string>

#include "calls.h"

// The f32 tensors of a safetensors file.
class Weights {
 public:
  explicit Weights(const std::string &path);

  // A vector is one row. Throws unless the file has the tensor, with that many elements.
  Matrix read(const std::string &name, int64_t rows, int64_t columns);

 private:
  std::ifstream file_;
  std::map<std::string, std::pair<uint64_t, uint64_t>>
      places_;  // first byte, and one past the last
};
