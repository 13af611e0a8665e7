#include <cstring>

#include "tests/ggml/graphs.h"

namespace widen::test {
namespace {

using Products = Graphs;

// Quantizing to the types with code books takes seconds.
std::vector<ggml_type> weight_types() {
  std::vector<ggml_type> types = {GGML_TYPE_F32};
  for (int each = 0; each < GGML_TYPE_COUNT; ++each) {
    const ggml_type_traits &traits = *ggml_get_type_traits(static_cast<ggml_type>(each));
    if (traits.to_float == nullptr || traits.from_float_ref == nullptr) continue;
    if (strncmp(traits.type_name, "iq", 2) != 0 || traits.type_name[2] == '4')
      types.push_back(static_cast<ggml_type>(each));
  }
  return types;
}

Floats slice(const Floats &all, int64_t first, int64_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

TEST_F(Products, EveryTypeHasTheSameBitsAloneInABatchPackedAndOnThreads) {
  constexpr int64_t kK = 512, kN = 70, kM = 19;
  ggml_tensor *rows = random({kK, kM});
  ASSERT_GT(weight_types().size(), 18U);
  for (const ggml_type type : weight_types()) {
    SCOPED_TRACE(ggml_type_name(type));
    ggml_tensor *weights = random({kK, kN}, type);
    const Floats all = by_widen(ggml_mul_mat(c, weights, rows));
    const Floats exact = by_ggml(ggml_mul_mat(c, ggml_cast(c, weights, GGML_TYPE_F32), rows));
    EXPECT_LT(squared_error(all, exact), ggml_blck_size(type) > 1 ? 3e-5 : 1e-12);
    for (ggml_tensor *each : {weights, packed(weights)}) {
      EXPECT_EQ(by_widen(ggml_mul_mat(c, each, rows), 3), all);
      ggml_tensor *last = ggml_view_1d(c, rows, kK, (kM - 1) * rows->nb[1]);
      EXPECT_EQ(by_widen(ggml_mul_mat(c, each, last), 2), slice(all, (kM - 1) * kN, kN));
    }
  }
}

TEST_F(Products, AModelThatForbidsRoundedRowsGetsTheExactProduct) {
  ggml_tensor *weights = random({256, 20}, GGML_TYPE_Q4_K);
  ggml_tensor *rows = random({256, 3});
  ggml_tensor *product = ggml_mul_mat(c, packed(weights), rows);
  ggml_prec_set_src(product, GGML_PREC_F16, 1);
  EXPECT_EQ(by_widen(product),
            by_widen(ggml_mul_mat(c, ggml_cast(c, weights, GGML_TYPE_F32), rows)));
}

TEST_F(Products, BatchesShareMatricesAsInGgml) {
  ggml_tensor *weights = random({300, 9, 2, 3});
  ggml_tensor *rows = ggml_permute(c, random({300, 4, 5, 6}, GGML_TYPE_F16), 0, 2, 1, 3);
  expect_near_ggml(ggml_mul_mat(c, weights, rows), 1e-12);
  EXPECT_EQ(by_widen(ggml_mul_mat(c, packed(weights), rows)),
            by_widen(ggml_mul_mat(c, weights, rows)));
}

TEST_F(Products, EachRowIsItsOwnExpertsProduct) {
  constexpr int64_t kK = 64, kN = 24;
  ggml_tensor *rows = random({kK, 1, 4});
  for (const ggml_type type : {GGML_TYPE_MXFP4, GGML_TYPE_NVFP4}) {
    ggml_tensor *experts = random({kK, kN, 8}, type);
    for (const auto &ids : {std::vector{5, 5, 5, 5, 5, 5, 5, 5}, {0, 7, -1, 0, 3, 2, 7, 1}}) {
      ggml_tensor *chosen = holding(GGML_TYPE_I32, {2, 4}, ids);
      const Floats all = by_widen(ggml_mul_mat_id(c, packed(experts), rows, chosen), 2);
      for (int at = 0; at < 8; ++at) {
        Floats right(kN);
        if (ids[at] >= 0) {
          right = by_widen(ggml_mul_mat(
              c, ggml_view_2d(c, experts, kK, kN, experts->nb[1], ids[at] * experts->nb[2]),
              ggml_view_1d(c, rows, kK, at / 2 * rows->nb[2])));
        }
        EXPECT_EQ(slice(all, at * kN, kN), right) << "row " << at;
      }
    }
  }
}

TEST_F(Products, PackedWeightsCanBeReadViewedAndPartlyWritten) {
  ggml_tensor *plain = random({64, 20, 2}, GGML_TYPE_Q4_0);
  ggml_tensor *rows = random({64, 3, 2});
  const std::string bytes(static_cast<char *>(plain->data), ggml_nbytes(plain));
  ggml_tensor *own = packed(plain);
  ASSERT_NE(std::string(static_cast<char *>(own->data), bytes.size()), bytes);
  std::string part(500, 0);
  ggml_backend_tensor_get(own, part.data(), 700, part.size());
  EXPECT_EQ(part, bytes.substr(700, 500));

  const auto by_a_view = [&](ggml_tensor *weights) {
    return by_widen(ggml_mul_mat(c, ggml_view_2d(c, weights, 64, 5, weights->nb[1], 72), rows));
  };
  EXPECT_EQ(by_a_view(own), by_a_view(plain));
  EXPECT_EQ(by_widen(ggml_cast(c, packed(plain), GGML_TYPE_F32)), by_ggml(plain));
  own = packed(plain);
  for (ggml_tensor *each : {own, plain}) ggml_backend_tensor_set(each, bytes.data(), 36, 72);
  EXPECT_EQ(by_widen(ggml_mul_mat(c, own, rows)), by_widen(ggml_mul_mat(c, plain, rows)));
}

TEST_F(Products, TheLoaderPacksOnlyWhatIsMultipliedByAKernel) {
  const ggml_backend_buffer_ptr none(ggml_backend_buft_alloc_buffer(packed_type(), 0));
  const auto weights = [&](ggml_type type) {
    ggml_tensor *made = ggml_new_tensor_2d(c, type, 256, 8);
    made->buffer = none.get();
    return made;
  };
  const auto is_taken = [](ggml_tensor *op) { return ggml_backend_dev_supports_op(device(), op); };
  ggml_tensor *ids = ggml_new_tensor_1d(c, GGML_TYPE_I32, 2);
  EXPECT_TRUE(is_taken(ggml_mul_mat(c, weights(GGML_TYPE_Q5_K), random({256}))));
  EXPECT_FALSE(is_taken(ggml_mul_mat(c, weights(GGML_TYPE_IQ2_XS), random({256}))));
  EXPECT_FALSE(is_taken(ggml_get_rows(c, weights(GGML_TYPE_Q5_K), ids)));
}

TEST_F(Products, AFailureIsAStatusAndEndsTheGraph) {
  EXPECT_EQ(ggml_backend_buft_alloc_buffer(packed_type(), size_t{1} << 60), nullptr);

  ggml_tensor *ids = holding(GGML_TYPE_I32, {1, 1}, std::vector{2});
  ggml_tensor *later = random({4});
  const Floats before(static_cast<float *>(later->data), static_cast<float *>(later->data) + 4);
  ggml_tensor *product = ggml_mul_mat_id(c, random({8, 4, 2}), random({8}), ids);
  EXPECT_EQ(compute(ggml_cpy(c, product, later), widen_backend(2).get()), GGML_STATUS_FAILED);
  EXPECT_EQ(by_ggml(later), before);

  // Widened to f32, this would fill more than any address space.
  ggml_tensor *rows = random({8, 1024}, GGML_TYPE_F16);
  product = ggml_mul_mat(c, random({8}), rows);
  rows->ne[0] = int64_t{1} << 48;
  EXPECT_EQ(compute(product, widen_backend(2).get()), GGML_STATUS_ALLOC_FAILED);
}

TEST_F(Products, TheAbortCallbackStopsAGraph) {
  const ggml_backend_ptr backend = widen_backend(2);
  ggml_tensor *weights = random({8, 8});
  int calls = 0;
  const auto second_time = [](void *count) { return ++*static_cast<int *>(count) == 2; };
  ggml_backend_cpu_set_abort_callback(backend.get(), second_time, &calls);
  ggml_tensor *result = random({8});
  for (int layer = 0; layer < 5; ++layer) result = ggml_mul_mat(c, weights, result);
  EXPECT_EQ(compute(result, backend.get()), GGML_STATUS_ABORTED);
  EXPECT_EQ(calls, 2);
}

TEST_F(Products, TheReferenceOfGgmlsTestsIsGgml) {
  const ggml_backend_ptr backend = widen_backend();
  void *use = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device()),
                                                "ggml_backend_cpu_set_use_ref");
  reinterpret_cast<decltype(ggml_backend_cpu_set_use_ref) *>(use)(backend.get(), true);
  ggml_tensor *product = ggml_mul_mat(c, random({256, 9}, GGML_TYPE_Q4_K), random({256}));
  EXPECT_EQ(values_by(backend.get(), product), by_ggml(product));
  EXPECT_NE(by_widen(product), by_ggml(product));
}

}  // namespace
}  // namespace widen::test
