// The generated kernels for each of ggml's types, and a little C++ to call them with its tensors.
#pragma once

#include <array>
#include <memory>
#include <stdexcept>

#include "apps/ggml/host.h"
#include "ggml_kernels.h"

namespace widen::ggml {

// A kernel that Widen lacks is null.
struct Kernels {
  widen_type type = WIDEN_NO_TYPE;
  decltype(gemm_f32) *multiply = nullptr;
  decltype(gemm_f32_pack) *pack = nullptr;
  decltype(gemm_f32_unpack) *unpack = nullptr;
  decltype(from_f16) *decode = nullptr;
  decltype(to_f16) *encode = nullptr;
  decltype(attend_f16) *attend = nullptr;
};
const Kernels &kernels_of(ggml_type type);

template <typename Args>
void call(widen_status (*kernel)(const Args *, widen_error *), Args &args,
          const widen_context *context) {
  args.struct_size = sizeof(args);
  args.context = context;
  widen_error error;
  const widen_status status = kernel(&args, &error);
  if (status == WIDEN_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != WIDEN_OK) throw std::runtime_error(error.message);
}

// A widen_tensor points to its shape and strides, so this holds them. Its axes are ggml's reversed.
struct View {
  const void *data;
  widen_type type;
  int32_t rank;
  std::array<int64_t, 4> shape, strides;

  operator widen_tensor() const & {
    return widen_tensor_of(data, type, rank, shape.data(), strides.data());
  }
  operator widen_tensor() const && = delete;
};

// In elements.
int64_t stride_of(const ggml_tensor &tensor, int axis);
View view_of(const ggml_tensor &tensor);

inline const ggml_tensor &viewed_by(const ggml_tensor &tensor) {
  return tensor.view_src != nullptr ? *tensor.view_src : tensor;
}

inline char *row_at(const ggml_tensor &tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
  return static_cast<char *>(tensor.data) + i1 * tensor.nb[1] + i2 * tensor.nb[2] +
         i3 * tensor.nb[3];
}

// The indices of a row, counted through all of a tensor's.
struct Row {
  Row(const ggml_tensor &tensor, int64_t row)
      : i1(row % tensor.ne[1]),
        i2(row / tensor.ne[1] % tensor.ne[2]),
        i3(row / tensor.ne[1] / tensor.ne[2]) {}
  char *in(const ggml_tensor &tensor) const { return row_at(tensor, i1, i2, i3); }
  float *floats_in(const ggml_tensor &tensor) const {
    return reinterpret_cast<float *>(in(tensor));
  }

  int64_t i1, i2, i3;
};

inline bool has_dense_rows(const ggml_tensor &tensor) {
  return tensor.nb[0] == ggml_get_type_traits(tensor.type)->type_size;
}

// Left unset, since zeroing it would be one more pass.
inline std::unique_ptr<float[]> floats(int64_t count) {
  return std::unique_ptr<float[]>(new float[count]);
}

// These convert rows of a tensor's type and length, with Widen's kernel or else with ggml's code.
bool can_decode(ggml_type type);
void decode(const ggml_tensor &tensor, const char *first_row, int64_t rows, float *out,
            const widen_context &context);
bool can_encode(ggml_type type);
void encode(const float *in, const ggml_tensor &tensor, char *row, const widen_context &context);

}  // namespace widen::ggml
