// NVIDIA's driver is opened when it is asked for, so that the program needs no toolkit.
#include "device.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

namespace llm {
namespace {

void *driver = nullptr;
int has_pools = 0;                  // many virtual GPUs have none
constexpr void *kStream = nullptr;  // the default one, as in the kernels' context

// The arguments must have the sizes of the function's parameters.
template <typename... Arguments>
int attempt(const char *name, Arguments... arguments) {
  constexpr int kNotFound = 500;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function != nullptr ? function(arguments...) : kNotFound;
}

template <typename... Arguments>
void cuda(const char *name, Arguments... arguments) {
  const int result = attempt(name, arguments...);
  if (result == 0) return;
  const char *cause = nullptr;
  attempt("cuGetErrorName", result, &cause);
  throw std::runtime_error(std::string("on CUDA, ") + name + " failed with " +
                           (cause != nullptr ? cause : std::to_string(result)));
}

}  // namespace

void use_cuda() {
  driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr)
    throw std::invalid_argument(
        "--target cuda needs NVIDIA's driver, but libcuda.so.1 cannot be loaded");
  int device = 0;
  void *context = nullptr;
  cuda("cuInit", 0U);
  cuda("cuDeviceGet", &device, 0);
  cuda("cuDevicePrimaryCtxRetain", &context, device);
  cuda("cuCtxPushCurrent_v2", context);
  constexpr int kMemoryPoolsSupported = 115;
  cuda("cuDeviceGetAttribute", &has_pools, kMemoryPoolsSupported, device);
  // Else the kernels' temporaries would go back to the system after every token, which is slow.
  constexpr int kReleaseThreshold = 4;
  void *pool = nullptr;
  uint64_t never = UINT64_MAX;
  if (has_pools != 0 && attempt("cuDeviceGetDefaultMemPool", &pool, device) == 0)
    attempt("cuMemPoolSetAttribute", pool, kReleaseThreshold, &never);
}

bool uses_cuda() {
  return driver != nullptr;
}

std::shared_ptr<void> allocate(size_t bytes) {
  if (!uses_cuda()) return std::shared_ptr<char[]>(new char[bytes]);
  void *memory = nullptr;
  if (has_pools == 0) {
    cuda("cuMemAlloc_v2", &memory, std::max<size_t>(bytes, 1));
    return {memory, [](void *own) {
              attempt("cuStreamSynchronize", kStream);
              attempt("cuMemFree_v2", own);
            }};
  }
  cuda("cuMemAllocAsync", &memory, std::max<size_t>(bytes, 1), kStream);
  return {memory, [](void *own) { attempt("cuMemFreeAsync", own, kStream); }};
}

std::shared_ptr<void> uploaded(const void *from, size_t bytes) {
  std::shared_ptr<void> copy = allocate(bytes);
  cuda("cuMemcpyHtoDAsync_v2", copy.get(), from, bytes, kStream);
  cuda("cuStreamSynchronize", kStream);
  return copy;
}

void download(void *to, const void *from, size_t bytes) {
  if (bytes == 0) return;
  cuda("cuMemcpyDtoHAsync_v2", to, from, bytes, kStream);
  cuda("cuStreamSynchronize", kStream);
}

void launch(const char *ptx, const char *name, int64_t threads, std::vector<void *> parameters) {
  constexpr unsigned kBlock = 128;
  static std::map<const char *, void *> kernels;
  void *&kernel = kernels[ptx];
  if (kernel == nullptr) {
    void *library = nullptr;
    cuda("cuLibraryLoadData", &library, ptx, nullptr, nullptr, 0U, nullptr, nullptr, 0U);
    cuda("cuLibraryGetKernel", &kernel, library, name);
  }
  if (threads == 0) return;
  cuda("cuLaunchKernel", kernel, static_cast<unsigned>((threads - 1) / kBlock + 1), 1U, 1U, kBlock,
       1U, 1U, 0U, kStream, parameters.data(), nullptr);
}

Floats::Floats(std::vector<float> values) : capacity_(values.size()) {
  const auto kept = std::make_shared<std::vector<float>>(std::move(values));
  memory_ = uses_cuda() ? uploaded(kept->data(), capacity_ * sizeof(float))
                        : std::shared_ptr<void>(kept, kept->data());
}

float *Floats::reserve(size_t count) {
  if (count > capacity_) {
    memory_ = allocate(count * sizeof(float));
    capacity_ = count;
  }
  return data();
}

}  // namespace llm
