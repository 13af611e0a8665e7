#include "apps/harness/problem.h"

#include <stdexcept>

#include "apps/harness/gpu_memory.h"

namespace widen::harness {

widen_status Problem::run(const Library &library, const widen_context &context,
                          widen_error *error) const {
  Call call;
  WIDEN_TRY(prepare(library, context, nullptr, call, error));
  return call(library, error);
}

widen_status Problem::run_reference(widen_error *error) const {
  return run(with_reference(), make_context(WIDEN_TARGET_REFERENCE), error);
}

widen_tensor argument(const Tensor &tensor, GpuMemory *gpu) {
  return gpu != nullptr && tensor.present() ? gpu->place(tensor) : tensor.c_tensor();
}

std::string tensors_text(std::initializer_list<std::pair<const char *, Tensor>> tensors) {
  std::string line;
  for (const auto &[name, tensor] : tensors) {
    if (tensor.present()) line += std::string(", ") + name + " " + tensor.text();
  }
  return line.erase(0, 2);
}

void require_ok(widen_status status, const widen_error &error) {
  if (status == WIDEN_OK) return;
  if (status == WIDEN_OUT_OF_MEMORY || status == WIDEN_INTERNAL_ERROR ||
      status == WIDEN_DEVICE_ERROR)
    throw std::runtime_error(error.message);
  throw std::invalid_argument(error.message);
}

widen_context make_context(widen_target target, int32_t threads) {
  widen_context context{};
  context.struct_size = sizeof(context);
  context.target = target;
  context.threads = threads;
  return context;
}

Library with_reference(Library known) {
  known.make = [](const Spec &call, widen_error *) -> const Kernel * {
    thread_local Kernel kernel;
    kernel = {call, nullptr, 0};
    return &kernel;
  };
  return known;
}

}  // namespace widen::harness
