#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "weights.h"

// A matrix in an operand's type. In bytes each row has its own scale, so no row affects another.
class Operand {
 public:
  Operand(const Matrix &matrix, widen_type type) : view(matrix.view()) {
    if (type == WIDEN_F32) return;
    storage_.resize(matrix.values.size());
    view = {storage_.data(), type, view.shape};
    if (type == WIDEN_BF16) {
      narrow(to_bf16, matrix);
    } else {
      narrow(type == WIDEN_U8 ? to_u8 : to_i8, scaled(matrix));
    }
  }

  View view;
  std::vector<float> scales;
  std::vector<uint8_t> zeros;

 private:
  void narrow(decltype(to_bf16) kernel, const Matrix &matrix) const {
    const View in = matrix.view();
    call(kernel, {0, nullptr, in, view, WIDEN_ACTIVATION_NONE, {}});
  }

  // i8 is symmetric. u8 has a zero point, which suits the one-sided output of GELU.
  Matrix scaled(const Matrix &matrix) {
    const std::vector<float> least = reduce(WIDEN_REDUCE_MIN, matrix.view(), 1);
    const std::vector<float> most = reduce(WIDEN_REDUCE_MAX, matrix.view(), 1);
    const bool symmetric = view.type == WIDEN_I8;
    Matrix result(matrix.rows, matrix.columns);
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const float below = std::max(-least[row], 0.0F);
      const float above = std::max(most[row], 1e-30F);
      scales.push_back(symmetric ? std::max(below, above) / 127 : (below + above) / 255);
      const float factor = 1 / scales.back();
      const float zero = symmetric ? 0 : std::rint(below * factor);
      zeros.push_back(static_cast<uint8_t>(zero));
      for (int64_t i = 0; i < matrix.columns; ++i) result[row][i] = matrix[row][i] * factor + zero;
    }
    return result;
  }

  std::vector<uint16_t> storage_;
};

template <typename Function>
Function *choose(widen_type type, Function *f32, Function *bf16, Function *int8) {
  return type == WIDEN_F32 ? f32 : type == WIDEN_BF16 ? bf16 : int8;
}

// activation(x W' + residual + bias), with x and W in f32, bf16 or bytes, and W packed once.
class Dense {
 public:
  Dense(Weights &weights, const std::string &name, int64_t inputs, int64_t outputs, widen_type type)
      : type_(type), bias_(weights.read(name + ".bias", 1, outputs)) {
    const Matrix stored = weights.read(name + ".weight", outputs, inputs);
    const Operand weight(stored, type);
    scales_ = weight.scales;
    const View transposed{weight.view.data, type, {inputs, outputs}, {1, inputs}};
    const auto pack = choose(type, gemm_f32_pack, gemm_bf16_pack, gemm_int8_pack);
    widen_pack_args args{};
    args.b = transposed;
    args.packed_size = &packed_size_;
    call(pack, args);
    if (posix_memalign(&args.packed, 64, packed_size_) != 0) throw std::bad_alloc();
    packed_.reset(args.packed);
    args.packed_capacity = packed_size_;
    call(pack, args);
  }

  Matrix operator()(const Matrix &x, const Matrix *residual = nullptr,
                    widen_activation activation = WIDEN_ACTIVATION_NONE) const {
    Matrix result(x.rows, bias_.columns);
    const Operand a(x, type_ == WIDEN_I8 ? WIDEN_U8 : type_);
    const View out = result.view();
    const View c = residual != nullptr ? residual->view() : View{};
    const View bias{bias_[0], WIDEN_F32, {bias_.columns}};
    const View a_zero{a.zeros.data(), WIDEN_U8, {x.rows}};
    const View a_scale{a.scales.data(), WIDEN_F32, {x.rows}};
    const View b_scale{scales_.data(), WIDEN_F32, {bias_.columns}};
    widen_gemm_args args{};
    args.a = a.view;
    args.packed_b = packed_.get();
    args.packed_b_size = packed_size_;
    args.out = out;
    args.bias = bias;
    args.activation = activation;
    if (residual != nullptr) args.c = c;
    if (type_ == WIDEN_I8) {
      args.a_zero = a_zero;
      args.a_scale = a_scale;
      args.b_scale = b_scale;
    }
    call(choose(type_, gemm_f32, gemm_bf16, gemm_int8), args);
    return result;
  }

 private:
  widen_type type_;
  Matrix bias_;
  std::vector<float> scales_;
  std::unique_ptr<void, void (*)(void *)> packed_{nullptr, free};
  size_t packed_size_ = 0;
};
