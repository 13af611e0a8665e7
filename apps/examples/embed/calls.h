// A little C++ over the generated C functions.
#pragma once

#include <stdexcept>
#include <vector>

#include "minilm.h"

// A widen_tensor points to its shape and strides, so this holds them.
struct View {
  const void *data;
  widen_type type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides = {};  // none means row-major

  operator widen_tensor() const & {
    return widen_tensor_of(data, type, static_cast<int32_t>(shape.size()), shape.data(),
                           strides.empty() ? nullptr : strides.data());
  }
  operator widen_tensor() const && = delete;
};

// Row-major f32.
struct Matrix {
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), values(rows * columns) {}

  float *operator[](int64_t row) { return &values[row * columns]; }
  const float *operator[](int64_t row) const { return &values[row * columns]; }
  View view() const { return {values.data(), WIDEN_F32, {rows, columns}}; }

  int64_t rows, columns;
  std::vector<float> values;
};

// Every call of the program shares this.
inline widen_context context = [] {
  widen_context defaults{};
  defaults.struct_size = sizeof(defaults);
  return defaults;
}();

template <typename Args>
void call(widen_status (*kernel)(const Args *, widen_error *), Args args) {
  args.struct_size = sizeof(args);
  args.context = &context;
  widen_error error;
  if (kernel(&args, &error) != WIDEN_OK) throw std::runtime_error(error.message);
}

// Reduces one axis of a matrix.
inline std::vector<float> reduce(widen_reduce_op op, const View &in, int32_t axis) {
  std::vector<float> result(in.shape[1 - axis]);
  const View out{result.data(), WIDEN_F32, {in.shape[1 - axis]}};
  const auto kernel = op == WIDEN_REDUCE_SUM   ? sum_of
                      : op == WIDEN_REDUCE_MIN ? min_of
                      : op == WIDEN_REDUCE_MAX ? max_of
                                               : sumsq_of;
  call(kernel, {0, nullptr, in, out, op, WIDEN_NO_TYPE, &axis, 1});
  return result;
}
