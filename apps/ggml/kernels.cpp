#include "apps/ggml/kernels.h"

#include <cstring>
#include <utility>

namespace widen::ggml {

namespace {

// These numbers are those of GGUF files, so they never change. An older ggml has no name for it.
constexpr auto kE4m3 = static_cast<ggml_type>(43);

#define GEMM_OF(name) gemm_##name, gemm_##name##_pack, gemm_##name##_unpack
constexpr std::pair<ggml_type, Kernels> kKernels[] = {
    {GGML_TYPE_F32, {WIDEN_F32, GEMM_OF(f32), nullptr, nullptr, attend_f32}},
    {GGML_TYPE_F16, {WIDEN_F16, GEMM_OF(f16), from_f16, to_f16, attend_f16}},
    {GGML_TYPE_BF16, {WIDEN_BF16, GEMM_OF(bf16), from_bf16, to_bf16, attend_bf16}},
    {kE4m3, {WIDEN_E4M3, GEMM_OF(e4m3), from_e4m3}},
    {GGML_TYPE_Q8_0, {WIDEN_Q8_0, GEMM_OF(q8_0), from_q8_0, to_q8_0}},
    {GGML_TYPE_Q4_0, {WIDEN_Q4_0, GEMM_OF(q4_0), from_q4_0, to_q4_0}},
    {GGML_TYPE_Q4_1, {WIDEN_Q4_1, GEMM_OF(q4_1), from_q4_1}},
    {GGML_TYPE_Q5_0, {WIDEN_Q5_0, GEMM_OF(q5_0), from_q5_0}},
    {GGML_TYPE_Q5_1, {WIDEN_Q5_1, GEMM_OF(q5_1), from_q5_1}},
    {GGML_TYPE_Q2_K, {WIDEN_Q2_K, GEMM_OF(q2_k), from_q2_k}},
    {GGML_TYPE_Q3_K, {WIDEN_Q3_K, GEMM_OF(q3_k), from_q3_k}},
    {GGML_TYPE_Q4_K, {WIDEN_Q4_K, GEMM_OF(q4_k), from_q4_k}},
    {GGML_TYPE_Q5_K, {WIDEN_Q5_K, GEMM_OF(q5_k), from_q5_k}},
    {GGML_TYPE_Q6_K, {WIDEN_Q6_K, GEMM_OF(q6_k), from_q6_k}},
    {GGML_TYPE_IQ4_NL, {WIDEN_IQ4_NL, GEMM_OF(iq4_nl), from_iq4_nl}},
    {GGML_TYPE_IQ4_XS, {WIDEN_IQ4_XS, GEMM_OF(iq4_xs), from_iq4_xs}},
    {GGML_TYPE_MXFP4, {WIDEN_MXFP4, GEMM_OF(mxfp4), from_mxfp4}},
};
#undef GEMM_OF

}  // namespace

const Kernels &kernels_of(ggml_type type) {
  static constexpr Kernels kNone;
  for (const auto &[each, kernels] : kKernels) {
    if (each == type) return kernels;
  }
  return kNone;
}

int64_t stride_of(const ggml_tensor &tensor, int axis) {
  const ggml_type_traits &traits = *ggml_get_type_traits(tensor.type);
  return static_cast<int64_t>(tensor.nb[axis] / traits.type_size) * traits.blck_size;
}

View view_of(const ggml_tensor &tensor) {
  return {tensor.data,
          kernels_of(tensor.type).type,
          4,
          {tensor.ne[3], tensor.ne[2], tensor.ne[1], tensor.ne[0]},
          {stride_of(tensor, 3), stride_of(tensor, 2), stride_of(tensor, 1), stride_of(tensor, 0)}};
}

bool can_decode(ggml_type type) {
  return type == GGML_TYPE_F32 || ggml_get_type_traits(type)->to_float != nullptr;
}

void decode(const ggml_tensor &tensor, const char *first_row, int64_t rows, float *out,
            const widen_context &context) {
  const Kernels &kernels = kernels_of(tensor.type);
  const int64_t length = tensor.ne[0];
  if (kernels.decode != nullptr) {
    const View from{first_row, kernels.type, 2, {rows, length}, {stride_of(tensor, 1), 1}};
    const View to{out, WIDEN_F32, 2, {rows, length}, {length, 1}};
    widen_cast_args args{};
    args.in = from;
    args.out = to;
    return call(kernels.decode, args, &context);
  }
  for (; rows > 0; --rows, first_row += tensor.nb[1], out += length) {
    if (tensor.type == GGML_TYPE_F32) {
      memcpy(out, first_row, length * sizeof(float));
    } else {
      ggml_get_type_traits(tensor.type)->to_float(first_row, out, length);
    }
  }
}

bool can_encode(ggml_type type) {
  return type == GGML_TYPE_F32 || ggml_get_type_traits(type)->from_float_ref != nullptr;
}

void encode(const float *in, const ggml_tensor &tensor, char *row, const widen_context &context) {
  const Kernels &kernels = kernels_of(tensor.type);
  const int64_t length = tensor.ne[0];
  if (tensor.type == GGML_TYPE_F32) return void(memcpy(row, in, length * sizeof(float)));
  if (kernels.encode == nullptr)
    return ggml_get_type_traits(tensor.type)->from_float_ref(in, row, length);
  widen_cast_args args{};
  args.in = widen_tensor_of(in, WIDEN_F32, 1, &length, nullptr);
  args.out = widen_tensor_of(row, kernels.type, 1, &length, nullptr);
  call(kernels.encode, args, &context);
}

}  // namespace widen::ggml
