// A little C++ over the generated C functions.
#pragma once

#include <array>
#include <stdexcept>

#include "device.h"
#include "llm.h"

namespace llm {

// Every call of the program shares this. One with tensors on CUDA runs there.
inline widen_context context = [] {
  widen_context defaults{};
  defaults.struct_size = sizeof(defaults);
  return defaults;
}();

// A widen_tensor points to its shape and strides, so this holds them.
struct View {
  const void *data;
  widen_type type;
  int32_t rank;
  std::array<int64_t, 3> shape, strides;
  bool on_cuda = uses_cuda();

  operator widen_tensor() const & {
    return {const_cast<void *>(data),
            type,
            rank,
            shape.data(),
            strides.data(),
            on_cuda ? WIDEN_DEVICE_CUDA : WIDEN_DEVICE_CPU};
  }
  operator widen_tensor() const && = delete;
};

// Some rows of f32, `stride` apart.
inline View matrix(const float *data, int64_t rows, int64_t columns, int64_t stride = 0) {
  return {data, WIDEN_F32, 2, {rows, columns}, {stride != 0 ? stride : columns, 1}};
}

template <typename Args>
void call(widen_status (*kernel)(const Args *, widen_error *), Args args,
          const widen_context &where = context) {
  args.struct_size = sizeof(args);
  args.context = &where;
  widen_error error;
  if (kernel(&args, &error) != WIDEN_OK) throw std::runtime_error(error.message);
}

}  // namespace llm
