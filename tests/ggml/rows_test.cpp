#include "tests/ggml/graphs.h"

namespace widen::test {
namespace {

using Rows = Graphs;

TEST_F(Rows, EveryModeOfRopeAgreesWithGgml) {
  ggml_tensor *positions =
      holding(GGML_TYPE_I32, {12}, std::vector{0, 77, -30, 5, 6, 7, 3, 2, 1, 9, 8, 4});
  ggml_tensor *first = ggml_view_1d(c, positions, 3, 0);
  ggml_tensor *factors = ggml_scale_bias(c, random({32}), 0.5F, 2);
  int sections[] = {4, 6, 6, 2};
  for (const float yarn : {0.F, 0.75F}) {
    for (const int mode : {GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX}) {
      const auto rope = [&](ggml_type type) {
        return ggml_rope_ext(c, random({64, 5, 3}, type), first, factors, 48, mode, 4096, 1e4F,
                             0.25F, yarn, 1.5F, 32, 1);
      };
      expect_near_ggml(rope(GGML_TYPE_F32), 1e-10);
      expect_near_ggml(ggml_rope_set_truncate(ggml_rope_set_offset(rope(GGML_TYPE_F32), 8), false),
                       1e-10);
      ggml_tensor *narrow = rope(GGML_TYPE_F16);
      EXPECT_LT(squared_error(by_widen(narrow), by_ggml(narrow)), 1e-8);
    }
    for (const int mode : {GGML_ROPE_TYPE_MROPE, GGML_ROPE_TYPE_IMROPE, GGML_ROPE_TYPE_VISION}) {
      expect_near_ggml(ggml_rope_multi(c, random({64, 5, 3}), positions, nullptr, 32, sections,
                                       mode, 4096, 1e4F, 0.5F, yarn, 1, 32, 1),
                       1e-10);
    }
  }
}

TEST_F(Rows, ActivationsAgreeWithGgml) {
  ggml_tensor *x = ggml_scale(c, random({202, 3, 2}), 9);
  ggml_tensor *gate = ggml_scale(c, random({202, 3, 2}), 9);
  for (const auto function : {ggml_tanh, ggml_sigmoid, ggml_exp, ggml_silu, ggml_gelu_erf,
                              ggml_swiglu, ggml_swiglu_swapped, ggml_geglu_erf}) {
    expect_near_ggml(function(c, x), 1e-12);
  }
  expect_near_ggml(ggml_swiglu_split(c, x, gate), 1e-12);
  expect_near_ggml(ggml_swiglu_oai(c, x, gate, 1.702F, 7), 1e-12);
  expect_near_ggml(ggml_swiglu_clamp(c, x, gate, 7), 1e-12);
  // ggml looks these up in tables of f16.
  for (const auto function : {ggml_gelu, ggml_gelu_quick, ggml_geglu, ggml_geglu_quick})
    expect_near_ggml(function(c, x), 2e-7);
}

TEST_F(Rows, SoftmaxAndNormsAgreeWithGgml) {
  ggml_tensor *x = random({300, 4, 6, 2});
  ggml_tensor *with_all = ggml_soft_max_ext(c, x, random({300, 4}, GGML_TYPE_F16), 3, 8);
  ggml_soft_max_add_sinks(with_all, ggml_scale(c, random({6}), 5));
  for (ggml_tensor *each :
       {ggml_soft_max(c, x), with_all, ggml_rms_norm(c, x, 0.5F), ggml_norm(c, x, 0)}) {
    expect_near_ggml(each, 1e-12);
  }
}

TEST_F(Rows, PaddingLeavesASoftmaxWithASinkItsBits) {
  ggml_tensor *x = random({256});
  ggml_tensor *sink = random({1});
  const auto first_40_of = [&](int64_t length) {
    Floats mask(40);
    mask.resize(length, -INFINITY);
    ggml_tensor *weights = ggml_soft_max_ext(c, ggml_view_1d(c, x, length, 0),
                                             holding(GGML_TYPE_F32, {length}, mask), 2, 0);
    ggml_soft_max_add_sinks(weights, sink);
    Floats all = by_widen(weights);
    all.resize(40);
    return all;
  };
  EXPECT_EQ(first_40_of(256), first_40_of(40));
}

}  // namespace
}  // namespace widen::test
