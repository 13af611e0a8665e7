// The ggml of the program that loaded this library.
#pragma once

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <string>

// clang-format off
#define WIDEN_GGML_FUNCTIONS(X)                                                                  \
  X(ggml_version) X(ggml_log_internal) X(ggml_tensor_overhead) X(ggml_op_name) X(ggml_op_desc)   \
  X(ggml_get_type_traits) X(ggml_nbytes) X(ggml_nrows) X(ggml_is_empty) X(ggml_is_contiguous)    \
  X(ggml_init) X(ggml_free) X(ggml_new_graph_custom) X(ggml_graph_nodes)                         \
  X(ggml_backend_register) X(ggml_backend_reg_count) X(ggml_backend_reg_get)                     \
  X(ggml_backend_reg_dev_count) X(ggml_backend_reg_dev_get) X(ggml_backend_dev_type)             \
  X(ggml_backend_dev_init) X(ggml_backend_free) X(ggml_backend_cpu_buffer_type)                  \
  X(ggml_backend_buft_get_device) X(ggml_backend_buft_alloc_buffer) X(ggml_backend_buffer_init)  \
  X(ggml_backend_buffer_free) X(ggml_backend_buffer_is_host)
// clang-format on

namespace widen::ggml {

// Within this namespace, these hide the functions that they point to. They are looked up by
// bind(), since a program may load its ggml late, or have none.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WIDEN_GGML_POINTER(name) inline decltype(&::name) name;
WIDEN_GGML_FUNCTIONS(WIDEN_GGML_POINTER)
#undef WIDEN_GGML_POINTER

// The handle of the libggml that the code at this address uses, or null.
void *ggml_used_at(const void *address);

// Each returns how that ggml differs from the one that this was built for, or nothing.
std::string bind(void *library);
std::string compare_layouts(ggml_backend_reg_t cpu_registration, ggml_backend_dev_t cpu);

}  // namespace widen::ggml
