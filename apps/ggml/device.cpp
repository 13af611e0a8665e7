#include "apps/ggml/device.h"

#include <string_view>

#include "apps/ggml/cells.h"
#include "apps/ggml/graph.h"
#include "apps/ggml/weights.h"

namespace widen::ggml {
namespace {

// What the device and its registration did before.
ggml_backend_device_i plain_device;
ggml_backend_reg_i plain_registration;

// It has the identity and the context of `plain`, so ggml's own functions set its threads and its
// abort callback.
struct Backend : ggml_backend {
  ggml_backend_t plain;
  bool is_reference;
};

ggml_status compute_graph(ggml_backend_t backend, ggml_cgraph *graph) {
  const auto &own = static_cast<Backend &>(*backend);
  return compute(*graph, own.plain, own.is_reference);
}

ggml_backend_t make_backend(ggml_backend_dev_t device, const char *parameters) {
  ggml_backend_t plain = plain_device.init_backend(device, parameters);
  if (plain == nullptr) return nullptr;
  auto *own = new Backend{*plain, plain, false};
  own->iface.graph_compute = compute_graph;
  own->iface.graph_plan_create = nullptr;  // ggml's plans cannot read packed weights
  own->iface.free = [](ggml_backend_t backend) {
    ggml_backend_free(static_cast<Backend *>(backend)->plain);
    delete static_cast<Backend *>(backend);
  };
  return own;
}

// The loader asks about each weight with an empty buffer, and the operation that will read it.
bool supports_op(ggml_backend_dev_t device, const ggml_tensor *op) {
  for (const ggml_tensor *source : op->src) {
    const ggml_backend_buffer *buffer = source != nullptr ? source->buffer : nullptr;
    const bool is_asked = buffer != nullptr && buffer->buft == packed_buffer_type() &&
                          buffer->size == 0 && buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    if (is_asked && !takes_packed(*op, *source)) return false;
  }
  return plain_device.supports_op(device, op);
}

bool supports_buft(ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
  return type == packed_buffer_type() || plain_device.supports_buft(device, type);
}

ggml_backend_buffer_type_t *extra_buffer_types(ggml_backend_dev_t) {
  static ggml_backend_buffer_type_t types[] = {packed_buffer_type(), nullptr};
  return types;
}

// ggml's tests compare a back end with the CPU's reference, which must then not be Widen.
constexpr const char *kUseReference = "ggml_backend_cpu_set_use_ref";
void use_reference(ggml_backend_t backend, bool is_reference) {
  if (backend->iface.graph_compute == compute_graph)
    static_cast<Backend *>(backend)->is_reference = is_reference;
  void *plain = plain_registration.get_proc_address(backend->device->reg, kUseReference);
  if (plain != nullptr) reinterpret_cast<decltype(use_reference) *>(plain)(backend, is_reference);
}

void *function_named(ggml_backend_reg_t registration, const char *name) {
  if (name == std::string_view("ggml_backend_dev_get_extra_bufts"))
    return reinterpret_cast<void *>(extra_buffer_types);
  if (name == std::string_view(kUseReference)) return reinterpret_cast<void *>(use_reference);
  return plain_registration.get_proc_address(registration, name);
}

}  // namespace

void stand_in_for(ggml_backend_dev_t cpu) {
  plain_device = cpu->iface;
  plain_registration = cpu->reg->iface;
  cpu->iface.init_backend = make_backend;
  cpu->iface.supports_op = supports_op;
  cpu->iface.supports_buft = supports_buft;
  cpu->reg->iface.get_proc_address = function_named;
  packed_buffer_type()->device = cpu;
  watch_buffers_of(*ggml_backend_cpu_buffer_type());
}

}  // namespace widen::ggml
