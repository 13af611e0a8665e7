// What compiled programs hold of the public header. These numbers can only be added to.
#include <cstddef>

#include "tests/support/support.h"

namespace widen::test {
namespace {

using Offsets = std::vector<size_t>;

// The offset of each field, and then the size.
template <typename Struct, typename... Fields>
Offsets offsets(Fields Struct::*...fields) {
  static const Struct object{};
  const auto address = [](const auto &part) { return reinterpret_cast<uintptr_t>(&part); };
  return {(address(object.*fields) - address(object))..., sizeof(Struct)};
}

TEST(PublicLayout, FieldsAndSizesStayWhereTheyAre) {
  using T = widen_tensor;
  EXPECT_EQ(offsets(&T::data, &T::type, &T::rank, &T::shape, &T::strides, &T::device),
            (Offsets{0, 8, 12, 16, 24, 32, 40}));
  EXPECT_EQ(offsets(&widen_error::message), (Offsets{0, 512}));
  using X = widen_context;
  EXPECT_EQ(offsets(&X::struct_size, &X::target, &X::threads, &X::parallel_for, &X::parallel_user,
                    &X::allocate, &X::release, &X::allocator_user, &X::gpu, &X::stream),
            (Offsets{0, 8, 12, 16, 24, 32, 40, 48, 56, 64, 72}));
  using G = widen_gemm_args;
  EXPECT_EQ(offsets(&G::struct_size, &G::context, &G::a, &G::b, &G::out, &G::packed_b,
                    &G::packed_b_size, &G::accumulator, &G::order, &G::batch_reduce, &G::activation,
                    &G::alpha, &G::beta, &G::c, &G::bias, &G::scale, &G::a_scale, &G::b_scale,
                    &G::a_zero, &G::b_zero, &G::out_zero, &G::clamp_min, &G::clamp_max,
                    &G::packed_b_on_device, &G::quantize_a, &G::gate),
            (Offsets{0,   8,   16,  56,  96,  136, 144, 152, 156, 160, 164, 168, 176, 184,
                     224, 264, 272, 312, 352, 392, 432, 440, 448, 456, 464, 472, 512}));
  using P = widen_pack_args;
  EXPECT_EQ(offsets(&P::struct_size, &P::context, &P::b, &P::source, &P::source_size, &P::a_type,
                    &P::accumulator, &P::packed, &P::packed_capacity, &P::packed_size),
            (Offsets{0, 8, 16, 56, 64, 72, 76, 80, 88, 96, 104}));
  using U = widen_unpack_args;
  EXPECT_EQ(offsets(&U::struct_size, &U::context, &U::packed, &U::packed_size, &U::b),
            (Offsets{0, 8, 16, 24, 32, 72}));
  using C = widen_cast_args;
  EXPECT_EQ(offsets(&C::struct_size, &C::context, &C::in, &C::out, &C::activation, &C::gate),
            (Offsets{0, 8, 16, 56, 96, 104, 144}));
  using R = widen_reduce_args;
  EXPECT_EQ(offsets(&R::struct_size, &R::context, &R::in, &R::out, &R::op, &R::accumulator,
                    &R::axes, &R::axis_count),
            (Offsets{0, 8, 16, 56, 96, 100, 104, 112, 120}));
  using S = widen_softmax_args;
  EXPECT_EQ(offsets(&S::struct_size, &S::context, &S::in, &S::out), (Offsets{0, 8, 16, 56, 96}));
  using N = widen_norm_args;
  EXPECT_EQ(
      offsets(&N::struct_size, &N::context, &N::in, &N::out, &N::weight, &N::bias, &N::eps, &N::op),
      (Offsets{0, 8, 16, 56, 96, 136, 176, 184, 192}));
  using A = widen_attention_args;
  EXPECT_EQ(offsets(&A::struct_size, &A::context, &A::q, &A::k, &A::v, &A::out, &A::mask,
                    &A::key_lengths, &A::scale, &A::causal, &A::softcap, &A::sinks),
            (Offsets{0, 8, 16, 56, 96, 136, 176, 216, 256, 264, 272, 280, 320}));
}

void expect_numbered_from(int first, const std::vector<int> &values) {
  for (const int value : values) EXPECT_EQ(value, first++);
}

TEST(PublicLayout, EnumsKeepTheirValues) {
  expect_numbered_from(0, {WIDEN_OK, WIDEN_INVALID_ARGUMENT, WIDEN_COULD_OVERFLOW, WIDEN_NO_KERNEL,
                           WIDEN_TARGET_UNAVAILABLE, WIDEN_OUT_OF_MEMORY, WIDEN_NEEDS_REPACK,
                           WIDEN_INTERNAL_ERROR, WIDEN_DEVICE_ERROR});
  expect_numbered_from(
      0, {WIDEN_NO_TYPE, WIDEN_F64, WIDEN_F32, WIDEN_F16, WIDEN_BF16, WIDEN_TF32, WIDEN_E4M3,
          WIDEN_E5M2, WIDEN_I8, WIDEN_U8, WIDEN_I16, WIDEN_I32, WIDEN_I64});
  expect_numbered_from(
      13, {WIDEN_Q8_0, WIDEN_Q4_0, WIDEN_Q4_1, WIDEN_Q5_0, WIDEN_Q5_1, WIDEN_Q4_K, WIDEN_Q5_K,
           WIDEN_Q6_K, WIDEN_IQ4_NL, WIDEN_IQ4_XS, WIDEN_MXFP4, WIDEN_Q2_K, WIDEN_Q3_K});
  expect_numbered_from(
      0, {WIDEN_TARGET_HOST, WIDEN_TARGET_REFERENCE, WIDEN_TARGET_X86_AVX2, WIDEN_TARGET_X86_AVX512,
          WIDEN_TARGET_X86_AVX512_VNNI, WIDEN_TARGET_X86_AVX512_DOT, WIDEN_TARGET_ARM_NEON,
          WIDEN_TARGET_ARM_NEON_DOT, WIDEN_TARGET_CUDA, WIDEN_TARGET_VULKAN,
          WIDEN_TARGET_ARM_NEON_I8MM});
  expect_numbered_from(0, {WIDEN_ORDER_FIXED, WIDEN_ORDER_ANY});
  expect_numbered_from(0, {WIDEN_ACTIVATION_NONE, WIDEN_ACTIVATION_RELU, WIDEN_ACTIVATION_GELU,
                           WIDEN_ACTIVATION_SILU, WIDEN_ACTIVATION_GELU_TANH, WIDEN_ACTIVATION_TANH,
                           WIDEN_ACTIVATION_SIGMOID, WIDEN_ACTIVATION_EXP});
  expect_numbered_from(1, {WIDEN_NORM_RMS, WIDEN_NORM_LAYER});
  expect_numbered_from(1, {WIDEN_REDUCE_SUM, WIDEN_REDUCE_PROD, WIDEN_REDUCE_MEAN,
                           WIDEN_REDUCE_SUMSQ, WIDEN_REDUCE_MIN, WIDEN_REDUCE_MAX,
                           WIDEN_REDUCE_ARGMIN, WIDEN_REDUCE_ARGMAX, WIDEN_REDUCE_CUMSUM});
  EXPECT_EQ((std::vector<int>{WIDEN_DEVICE_CPU, WIDEN_DEVICE_DLPACK_CPU, WIDEN_DEVICE_CUDA,
                              WIDEN_DEVICE_VULKAN}),
            (std::vector{0, 1, 2, 7}));
}

}  // namespace
}  // namespace widen::test
