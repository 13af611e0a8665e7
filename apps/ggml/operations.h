// The nodes that Widen computes: those whose bits would depend on the batch or on the CPU.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "apps/ggml/keys.h"

namespace widen::ggml {

// What the layers of one graph have in common, and so work out once.
struct Shared {
  using Parameters = std::array<int32_t, GGML_MAX_OP_PARAMS / sizeof(int32_t)>;
  // By a rotation's positions, factors and parameters.
  std::map<std::tuple<const ggml_tensor *, const ggml_tensor *, Parameters>, std::vector<float>>
      angles;
  // By an attention's mask and list of cells, its queries and cells, a batch and a head of the
  // mask.
  std::map<std::tuple<const ggml_tensor *, const ggml_tensor *, std::array<int64_t, 4>>,
           std::vector<QueryRun>>
      query_runs;
};

struct Operation {
  bool (*takes)(const ggml_tensor &node);
  // It throws if it fails.
  void (*run)(const ggml_tensor &node, const widen_context &context, Shared &shared);
};

extern const Operation kMulMat, kMulMatId, kAttention, kSetRows, kRope, kSoftMax, kRmsNorm,
    kLayerNorm, kActivation;

// Whether a product's weights become f32 before they are multiplied.
bool decodes_weights(const ggml_tensor &node);

// What ALiBi multiplies a head's mask by.
float slope_of(int64_t head, int64_t heads, float max_bias);

inline bool is_f32(const ggml_tensor &tensor) {
  return tensor.type == GGML_TYPE_F32 && has_dense_rows(tensor);
}

inline float real_parameter(const ggml_tensor &node, int index) {
  float value = 0;
  memcpy(&value, &node.op_params[index], sizeof(value));
  return value;
}

}  // namespace widen::ggml
