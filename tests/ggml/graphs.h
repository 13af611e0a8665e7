// Small graphs of ggml, run through the back end or by ggml alone.
#pragma once

#include <ggml-alloc.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

namespace widen::test {

using Floats = std::vector<float>;

inline ggml_backend_dev_t device() {
  static ggml_backend_reg_t loaded = ggml_backend_load(WIDEN_GGML_BACKEND);
  if (loaded == nullptr) std::abort();
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

inline ggml_backend_buffer_type_t packed_type() {
  void *list = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device()),
                                                 "ggml_backend_dev_get_extra_bufts");
  return reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(list)(device())[0];
}

inline ggml_backend_ptr widen_backend(int threads = 1) {
  ggml_backend_ptr backend(ggml_backend_dev_init(device(), nullptr));
  ggml_backend_cpu_set_n_threads(backend.get(), threads);
  return backend;
}

inline Floats random_floats(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Floats values(count);
  for (float &value : values) value = uniform(random);
  return values;
}

inline double squared_error(const Floats &got, const Floats &right) {
  double error = 0;
  double size = 0;
  for (size_t at = 0; at < right.size(); ++at) {
    error += std::pow(got.at(at) - right[at], 2);
    size += std::pow(right[at], 2);
  }
  return error / size;
}

class Graphs : public testing::Test {
 protected:
  using Shape = std::vector<int64_t>;

  void SetUp() override { device(); }

  ggml_tensor *empty(ggml_type type, const Shape &shape,
                     ggml_backend_buffer_type_t where = ggml_backend_cpu_buffer_type()) {
    ggml_tensor *made = ggml_new_tensor(c, type, static_cast<int>(shape.size()), shape.data());
    buffers_.emplace_back(
        ggml_backend_buft_alloc_buffer(where, ggml_backend_buft_get_alloc_size(where, made)));
    ggml_backend_buffer_t buffer = buffers_.back().get();
    ggml_backend_tensor_alloc(buffer, made, ggml_backend_buffer_get_base(buffer));
    return made;
  }

  template <typename Element>
  ggml_tensor *holding(ggml_type type, const Shape &shape, const std::vector<Element> &values) {
    ggml_tensor *made = empty(type, shape);
    ggml_backend_tensor_set(made, values.data(), 0, ggml_nbytes(made));
    return made;
  }

  ggml_tensor *from_floats(ggml_type type, const Shape &shape, const Floats &values) {
    std::vector<char> bytes(values.size() * sizeof(float));
    const auto rows = static_cast<int64_t>(values.size()) / shape[0];
    ggml_quantize_chunk(type, values.data(), bytes.data(), 0, rows, shape[0], nullptr);
    return holding(type, shape, bytes);
  }

  ggml_tensor *random(const Shape &shape, ggml_type type = GGML_TYPE_F32) {
    int64_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    return from_floats(type, shape, random_floats(count, ++seed_));
  }

  ggml_tensor *packed(const ggml_tensor *plain) {
    ggml_tensor *made = empty(plain->type, {plain->ne, plain->ne + 4}, packed_type());
    ggml_backend_tensor_set(made, plain->data, 0, ggml_nbytes(made));
    return made;
  }

  ggml_status compute(ggml_tensor *result, ggml_backend_t backend) {
    ggml_cgraph *graph = ggml_new_graph_custom(c, 32, false);
    ggml_build_forward_expand(graph, result);
    buffers_.emplace_back(ggml_backend_alloc_ctx_tensors(c, backend));
    for (ggml_tensor *each = ggml_get_first_tensor(c); each; each = ggml_get_next_tensor(c, each)) {
      if (each->view_src != nullptr && each->buffer == nullptr) ggml_backend_view_init(each);
    }
    return ggml_backend_graph_compute(backend, graph);
  }

  Floats values_by(ggml_backend_t backend, ggml_tensor *result) {
    if (result->type != GGML_TYPE_F32) result = ggml_cast(c, result, GGML_TYPE_F32);
    EXPECT_EQ(compute(result, backend), GGML_STATUS_SUCCESS);
    const auto *first = static_cast<float *>(result->data);
    Floats values(first, first + ggml_nelements(result));
    std::fill_n(static_cast<float *>(result->data), values.size(), NAN);
    return values;
  }

  Floats by_widen(ggml_tensor *result, int threads = 1) {
    return values_by(widen_backend(threads).get(), result);
  }

  Floats by_ggml(ggml_tensor *result) {
    const ggml_backend_ptr plain(ggml_backend_cpu_init());
    ggml_backend_cpu_set_n_threads(plain.get(), 1);
    return values_by(plain.get(), result);
  }

  // If every bit were ggml's, the node would have been left to it.
  void expect_near_ggml(ggml_tensor *result, double bound) {
    const Floats own = by_widen(result);
    const double error = squared_error(own, by_ggml(result));
    EXPECT_LT(error, bound) << ggml_op_desc(result);
    EXPECT_GT(error, 0) << ggml_op_desc(result);
    EXPECT_EQ(by_widen(result, 2), own) << ggml_op_desc(result);
  }

  ggml_context_ptr context_{ggml_init({4 << 20, nullptr, true})};
  ggml_context *c = context_.get();

 private:
  std::vector<ggml_backend_buffer_ptr> buffers_;
  unsigned seed_ = 0;
};

}  // namespace widen::test
