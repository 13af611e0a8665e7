#include "apps/ggml/host.h"

#include <dlfcn.h>

#include <string_view>
#include <utility>

namespace widen::ggml {
namespace {

// For the program itself this is null, which dlsym takes for every global library.
void *library_at(const void *address) {
  Dl_info info;
  return dladdr(address, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

}  // namespace

void *ggml_used_at(const void *address) {
  return library_at(dlsym(library_at(address), "ggml_backend_reg_count"));
}

std::string bind(void *library) {
  if (library == nullptr) return "is linked statically";
    // NOLINTBEGIN(bugprone-macro-parentheses)
#define WIDEN_GGML_BIND(name)                                     \
  name = reinterpret_cast<decltype(name)>(dlsym(library, #name)); \
  if (name == nullptr) return "lacks " #name;
  // NOLINTEND(bugprone-macro-parentheses)
  WIDEN_GGML_FUNCTIONS(WIDEN_GGML_BIND)
#undef WIDEN_GGML_BIND
  if (const std::string version = ggml_version(); version != WIDEN_GGML_VERSION)
    return "is version " + version;

    // Those that this uses. In this order, no name is asked for past the end of a shorter list.
#define OP(name) \
  { GGML_OP_##name, #name }
  constexpr std::pair<ggml_op, std::string_view> kUsed[] = {
      OP(NORM),           OP(RMS_NORM),  OP(MUL_MAT),  OP(MUL_MAT_ID), OP(CPY),
      OP(RESHAPE),        OP(TRANSPOSE), OP(SET_ROWS), OP(SOFT_MAX),   OP(ROPE),
      OP(FLASH_ATTN_EXT), OP(UNARY),     OP(CUSTOM),   OP(GLU)};
#undef OP
  for (const auto &[op, name] : kUsed) {
    if (ggml_op_name(op) != name) return "numbers its operations differently";
  }
  return {};
}

// ggml's private structs gain slots without a new version. Each has a field after its slots, which
// must be where the host's own code puts it.
std::string compare_layouts(ggml_backend_reg_t cpu_registration, ggml_backend_dev_t cpu) {
  ggml_backend_t backend = ggml_backend_dev_init(cpu, nullptr);
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), 0);
  ggml_backend_buffer_type types[2] = {{{}, cpu, nullptr}};
  ggml_context *context = ggml_init({4096, nullptr, true});
  ggml_cgraph *graph = ggml_new_graph_custom(context, 1, false);
  constexpr size_t kObjectBytes = 32;  // before each tensor in a context
  const bool is_same =
      cpu_registration->api_version == GGML_BACKEND_API_VERSION && cpu->reg == cpu_registration &&
      backend->device == cpu && buffer->buft == ggml_backend_cpu_buffer_type() &&
      ggml_backend_buft_get_device(types) == cpu && ggml_graph_nodes(graph) == graph->nodes &&
      static_cast<void *>(graph->nodes) == graph + 1 &&
      ggml_tensor_overhead() == kObjectBytes + sizeof(ggml_tensor);
  ggml_free(context);
  ggml_backend_buffer_free(buffer);
  ggml_backend_free(backend);
  return is_same ? "" : "lays out its private structs differently";
}

}  // namespace widen::ggml
