// The two ways in: ggml_backend_init for GGML_BACKEND_PATH, and for LD_PRELOAD the calls with which
// a program first looks for its devices.
#include <dlfcn.h>

#include <cstdio>
#include <mutex>

#include "apps/ggml/device.h"

namespace widen::ggml {
namespace {

// It has no device, and shows in llama.cpp's lists of back ends.
ggml_backend_reg registration = {GGML_BACKEND_API_VERSION,
                                 {[](ggml_backend_reg_t) { return "Widen-CPU"; },
                                  [](ggml_backend_reg_t) { return size_t{0}; }, nullptr, nullptr},
                                 nullptr};

std::mutex loading;
void *host = nullptr;  // the first ggml that asked; a second copy is left alone
bool is_refused = false;
ggml_backend_dev_t served = nullptr;

bool accept(const std::string &difference) {
  is_refused = !difference.empty();
  // ggml's log may be missing or silenced, and the user must learn that the results may move.
  if (is_refused) {
    fprintf(stderr,
            "Widen: standing aside. This back end was built for the shared ggml " WIDEN_GGML_VERSION
            " of another llama.cpp, and the program's ggml %s. Build it again with "
            "-DWIDEN_LLAMA_CPP=CHECKOUT.\n",
            difference.c_str());
  }
  return !is_refused;
}

template <typename Visit>
void for_each_device(enum ggml_backend_dev_type type, const Visit &visit) {
  for (size_t index = 0; index < ggml_backend_reg_count(); ++index) {
    ggml_backend_reg_t owner = ggml_backend_reg_get(index);
    for (size_t number = 0; number < ggml_backend_reg_dev_count(owner); ++number) {
      ggml_backend_dev_t device = ggml_backend_reg_dev_get(owner, number);
      if (ggml_backend_dev_type(device) == type) visit(owner, device);
    }
  }
}

// A program may load its back ends in several steps, so this is called again and again.
bool serve(void *library) {
  const std::lock_guard lock(loading);
  if (is_refused || (host == nullptr ? !accept(bind(library)) : library != host)) return false;
  host = library;
  for_each_device(GGML_BACKEND_DEVICE_TYPE_CPU, [](auto *owner, auto *cpu) {
    if (served != nullptr || is_refused || !accept(compare_layouts(owner, cpu))) return;
    stand_in_for(served = cpu);
    ggml_backend_register(&registration);
    GGML_LOG_INFO("Widen: the CPU's products and attention run on Widen's kernels\n");
  });
  if (served == nullptr) return false;
  // BLAS would take the products of 32 rows or more, and give them other bits.
  for_each_device(GGML_BACKEND_DEVICE_TYPE_ACCEL, [](auto *, auto *accelerator) {
    accelerator->iface.supports_op = [](ggml_backend_dev_t, const ggml_tensor *) { return false; };
  });
  return true;
}

// Calls the function of this name that the caller would have reached without this library.
template <typename Result, typename... Args>
Result serve_and_forward(const void *caller, const char *name, Args... args) {
  void *library = ggml_used_at(caller);
  if (library != nullptr) serve(library);
  // After a tail call, the caller may be a library that has no ggml.
  if (library == nullptr) library = host != nullptr ? host : RTLD_NEXT;
  auto *function = reinterpret_cast<Result (*)(Args...)>(dlsym(library, name));
  return function != nullptr ? function(args...) : Result{};
}

}  // namespace
}  // namespace widen::ggml

#pragma GCC visibility push(default)
extern "C" {

ggml_backend_reg_t ggml_backend_init() {
  using namespace widen::ggml;
  if (serve(ggml_used_at(__builtin_return_address(0)))) return &registration;
  if (!is_refused) fputs("Widen: standing aside. Load ggml's CPU back end before it.\n", stderr);
  return nullptr;
}

size_t ggml_backend_dev_count() {
  return widen::ggml::serve_and_forward<size_t>(__builtin_return_address(0), __func__);
}

ggml_backend_dev_t ggml_backend_dev_by_type(enum ggml_backend_dev_type type) {
  return widen::ggml::serve_and_forward<ggml_backend_dev_t>(__builtin_return_address(0), __func__,
                                                            type);
}

}  // extern "C"
#pragma GCC visibility pop
