// A buffer type whose weights are packed as they are loaded, each matrix of a tensor on its own.
#pragma once

#include <shared_mutex>

#include "apps/ggml/kernels.h"

namespace widen::ggml {

ggml_backend_buffer_type_t packed_buffer_type();

// Whether the tensor, or the one that it views, is packed now.
bool is_packed(const ggml_tensor &tensor);

// Makes this matrix of a tensor, packed or not, the B of a product. `view` must outlive the call.
void set_weights(const ggml_tensor &tensor, int64_t i2, int64_t i3, View &view,
                 widen_gemm_args &args);

// A few models view or pad a weight. It then returns to ggml's layout, where it lies.
void unpack_for_good(const ggml_tensor &tensor);

// A running graph shares it, since several contexts may use one model.
inline std::shared_mutex packing_lock;

}  // namespace widen::ggml
