#pragma once

#include <cstdlib>
#include <memory>

#include "weights.h"

// activation(x W' + residual + bias), with x and W in f32, bf16 or bytes, and W packed once.
class Dense {
 public:
  Dense(Weights &weights, const std::string &name, int64_t inputs, int64_t outputs,
        widen_type type);

  Matrix operator()(const Matrix &x, const Matrix *residual = nullptr,
                    widen_activation activation = WIDEN_ACTIVATION_NONE) const;

 private:
  widen_type type_;
  Matrix bias_;
  std::vector<float> scales_;
  std::unique_ptr<void, void (*)(void *)> packed_{nullptr, free};
  size_t packed_size_ = 0;
};
