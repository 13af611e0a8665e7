#pragma once

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "calls.h"

// The f32 tensors of a safetensors file.
class Weights {
 public:
  explicit Weights(const std::string &path) : file_(path, std::ios::binary) {
    constexpr uint64_t kLongestHeader = 1 << 20;
    uint64_t length = 0;
    if (!file_.read(reinterpret_cast<char *>(&length), sizeof(length)) || length > kLongestHeader) {
      throw std::runtime_error("cannot read " + path + " as a safetensors file");
    }
    std::string text(length, ' ');
    file_.read(text.data(), static_cast<std::streamsize>(length));
    const uint64_t start = sizeof(length) + length;
    const auto header = nlohmann::json::parse(text);
    for (const auto &[name, tensor] : header.items()) {
      if (tensor.value("dtype", "") != "F32") continue;
      const auto &offsets = tensor.at("data_offsets");
      places_[name] = {start + offsets.at(0).get<uint64_t>(),
                       start + offsets.at(1).get<uint64_t>()};
    }
  }

  // A vector is one row. Throws unless the file has the tensor, with that many elements.
  Matrix read(const std::string &name, int64_t rows, int64_t columns) {
    Matrix matrix(rows, columns);
    const auto [first, end] = places_[name];
    if (end - first != matrix.values.size() * sizeof(float) ||
        !file_.seekg(static_cast<std::streamoff>(first))
             .read(reinterpret_cast<char *>(matrix[0]),
                   static_cast<std::streamsize>(end - first))) {
      throw std::runtime_error("the file lacks " + name + " as all-MiniLM-L6-v2 has it");
    }
    return matrix;
  }

 private:
  std::ifstream file_;
  // The first byte, and one past the last.
  std::map<std::string, std::pair<uint64_t, uint64_t>> places_;
};
