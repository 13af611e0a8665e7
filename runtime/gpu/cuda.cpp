// The CUDA driver API, declared here so that no toolkit is needed.
#include <cstdlib>

#include "runtime/core/gpu_calls.h"
#include "runtime/gpu/system_library.h"

namespace widen::gpu {
namespace {

using Result = int;
constexpr Result kOutOfMemory = 2;
constexpr Result kJoinsACapture = 906;     // as the legacy stream would, of any blocking one
constexpr int kMajorCapability = 75;       // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kHasMemoryPools = 115;       // CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
constexpr int kMaxDynamicSharedBytes = 8;  // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
constexpr int kDevicePointer = 3;          // CU_POINTER_ATTRIBUTE_DEVICE_POINTER
constexpr int kDeviceOrdinal = 9;          // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
constexpr uintptr_t kPerThreadStream =
    2;  // the last of the handles that stand for a default stream
constexpr int kMaxDevices = 64;

// Handles and device pointers are all 64 bits wide.
// clang-format off
#define WIDEN_CUDA_FUNCTIONS(each)                                                              \
  each(cuInit, unsigned)                                                                        \
  each(cuGetErrorName, Result, const char **)                                                   \
  each(cuDeviceGet, int *, int)                                                                 \
  each(cuDeviceGetAttribute, int *, int, int)                                                   \
  each(cuDeviceGetName, char *, int, int)                                                       \
  each(cuDevicePrimaryCtxRetain, void **, int)                                                  \
  each(cuDevicePrimaryCtxGetState, int, unsigned *, int *)                                      \
  each(cuCtxGetCurrent, void **)                                                                \
  each(cuCtxGetDevice, int *)                                                                   \
  each(cuCtxPushCurrent_v2, void *)                                                             \
  each(cuCtxPopCurrent_v2, void **)                                                             \
  each(cuStreamGetCtx, void *, void **)                                                         \
  each(cuStreamIsCapturing, void *, int *)                                                      \
  each(cuPointerGetAttribute, void *, int, const void *)                                        \
  each(cuMemAlloc_v2, void **, size_t)                                                          \
  each(cuMemFree_v2, void *)                                                                    \
  each(cuMemAllocAsync, void **, size_t, void *)                                                \
  each(cuMemFreeAsync, void *, void *)                                                          \
  each(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)                              \
  each(cuMemcpyDtoHAsync_v2, void *, const void *, size_t, void *)                              \
  each(cuStreamSynchronize, void *)                                                             \
  each(cuLibraryLoadData, void **, const void *, void *, void *, unsigned, void *, void *,      \
       unsigned)                                                                                \
  each(cuLibraryUnload, void *)                                                                 \
  each(cuLibraryGetKernel, void **, void *, const char *)                                       \
  each(cuKernelSetAttribute, int, int, void *, int)                                             \
  each(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
       unsigned, void *, void **, void **)
// clang-format on

struct {
#define WIDEN_DECLARE(name, ...) Result (*name)(__VA_ARGS__);
  WIDEN_CUDA_FUNCTIONS(WIDEN_DECLARE)
} api;

// A kernel of a CUDA library belongs to no context, so it outlives any that the caller destroys.
struct LoadedKernel {
  uint64_t digest;
  void *kernel;
  bool prepared[kMaxDevices];
  LoadedKernel *next;
};

Loading loading;
os::Mutex mutex;
LoadedKernel *kernels;
void *primary_contexts[kMaxDevices];

const char *name_of(Result result) {
  const char *name = nullptr;
  api.cuGetErrorName(result, &name);
  return name != nullptr ? name : "an unknown error";
}

widen_status check(Result result, const char *call, widen_error *error) {
  if (result == 0) return WIDEN_OK;
  if (result == kOutOfMemory) {
    return fail(error, WIDEN_OUT_OF_MEMORY, "the CUDA device is out of memory, in %s", call);
  }
  return fail(error, WIDEN_DEVICE_ERROR, "%s failed with %s", call, name_of(result));
}

#define WIDEN_CUDA(name, ...) WIDEN_TRY(check(api.name(__VA_ARGS__), #name, error))

void load(widen_error *failure) {
  SystemLibrary library(os::kCudaLibrary);
#define WIDEN_FIND(name, ...) library.find(#name, api.name);
  WIDEN_CUDA_FUNCTIONS(WIDEN_FIND)
  if (!library.found()) {
    fail(failure, 0, "NVIDIA's driver, but %s cannot be loaded", os::kCudaLibrary);
  } else if (library.missing() != nullptr) {
    fail(failure, 0, "a driver for CUDA 12 or later, but this one lacks %s", library.missing());
  } else if (const Result result = api.cuInit(0); result != 0) {
    fail(failure, 0, "an NVIDIA GPU, but cuInit failed with %s", name_of(result));
  }
}

widen_status needs(const char *what, widen_error *error) {
  return fail(error, WIDEN_TARGET_UNAVAILABLE, "%s", what);
}

void close(Queue &queue) {
  if (queue.device != nullptr) api.cuCtxPopCurrent_v2(&queue.device);
}

widen_status push(Queue &queue, void *context, widen_error *error) {
  WIDEN_CUDA(cuCtxPushCurrent_v2, context);
  queue.device = context;
  return WIDEN_OK;
}

widen_status check_device(int device, widen_error *error) {
  if (device >= kMaxDevices) return needs("one of the first 64 CUDA devices", error);
  int major = 0;
  WIDEN_CUDA(cuDeviceGetAttribute, &major, kMajorCapability, device);
  return major >= 8 ? WIDEN_OK : needs("a GPU of compute capability 8.0 or later", error);
}

// Makes current the context of the stream, or else the caller's, or else the GPU's primary one.
widen_status enter_context(Queue &queue, int &device, widen_error *error) {
  void *current = nullptr;
  WIDEN_CUDA(cuCtxGetCurrent, &current);
  void *wanted = current;
  if (reinterpret_cast<uintptr_t>(queue.stream) > kPerThreadStream)
    WIDEN_CUDA(cuStreamGetCtx, queue.stream, &wanted);
  if (wanted != nullptr) {
    if (wanted != current) WIDEN_TRY(push(queue, wanted, error));
    WIDEN_CUDA(cuCtxGetDevice, &device);
    return check_device(device, error);
  }
  if (api.cuDeviceGet(&device, queue.gpu) != 0)
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "a CUDA device with the number %d", queue.gpu);
  WIDEN_TRY(check_device(device, error));
  const Lock lock(mutex);
  void *&primary = primary_contexts[device];
  unsigned flags = 0;
  int is_active = 0;
  // After a reset of the device, only retaining it again brings it back.
  if (primary != nullptr) WIDEN_CUDA(cuDevicePrimaryCtxGetState, device, &flags, &is_active);
  if (is_active == 0) WIDEN_CUDA(cuDevicePrimaryCtxRetain, &primary, device);
  return push(queue, primary, error);
}

// queue.state is the device. queue.device is its context, if the caller did not have that current.
widen_status open(Queue &queue, widen_error *error) {
  if (const char *lack = loading.lack(load)) return needs(lack, error);
  int device = 0;
  const widen_status status = enter_context(queue, device, error);
  queue.state = device;
  if (status != WIDEN_OK) close(queue);
  return status;
}

// Managed memory, and that of a peer, has an address on this device too. A pointer that the driver
// does not know may still be one that the system lets a GPU follow.
widen_status check_memory(const Queue &queue, const void *memory, widen_error *error) {
  int owner = 0;
  void *address = nullptr;
  if (api.cuPointerGetAttribute(&owner, kDeviceOrdinal, memory) != 0 || owner == queue.state ||
      (api.cuPointerGetAttribute(&address, kDevicePointer, memory) == 0 && address != nullptr)) {
    return WIDEN_OK;
  }
  return WIDEN_INVALID(error,
                       "the tensor at %p is on CUDA device %d, but this call runs on device %d; "
                       "pass a stream of its device, or make that device current",
                       memory, owner, static_cast<int>(queue.state));
}

bool is_captured(const Queue &queue) {
  int capture = 0;
  return api.cuStreamIsCapturing(queue.stream, &capture) == kJoinsACapture || capture != 0;
}

// Waiting for a stream that is being captured would spoil the caller's graph.
widen_status check_waiting(const Queue &queue, widen_error *error) {
  if (!is_captured(queue)) return WIDEN_OK;
  return WIDEN_INVALID(error,
                       "the stream is being captured into a graph, but this call must wait for it; "
                       "put every tensor on the device, and leave exact sums of i64 out");
}

// Many virtual GPUs have none.
bool has_memory_pools(const Queue &queue) {
  int has = 0;
  api.cuDeviceGetAttribute(&has, kHasMemoryPools, static_cast<int>(queue.state));
  return has != 0;
}

widen_status allocate(Queue &queue, size_t bytes, void **memory, widen_error *error) {
  if (has_memory_pools(queue)) {
    WIDEN_CUDA(cuMemAllocAsync, memory, bytes, queue.stream);
  } else if (is_captured(queue)) {
    return WIDEN_INVALID(error,
                         "the stream is being captured into a graph, but this call needs temporary "
                         "memory, and the device has no memory pools");
  } else {
    WIDEN_CUDA(cuMemAlloc_v2, memory, bytes);
  }
  return WIDEN_OK;
}

void release(Queue &queue, void *memory) {
  if (has_memory_pools(queue)) {
    api.cuMemFreeAsync(memory, queue.stream);
  } else {
    api.cuStreamSynchronize(queue.stream);  // a kernel may still be using it
    api.cuMemFree_v2(memory);
  }
}

widen_status upload(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error) {
  WIDEN_CUDA(cuMemcpyHtoDAsync_v2, to, from, bytes, queue.stream);
  WIDEN_CUDA(cuStreamSynchronize, queue.stream);
  return WIDEN_OK;
}

widen_status download(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error) {
  WIDEN_CUDA(cuMemcpyDtoHAsync_v2, to, from, bytes, queue.stream);
  WIDEN_CUDA(cuStreamSynchronize, queue.stream);
  return WIDEN_OK;
}

widen_status find_kernel(const Program &program, int device, void *&kernel, widen_error *error) {
  const Lock lock(mutex);
  LoadedKernel *found = kernels;
  while (found != nullptr && found->digest != program.digest) found = found->next;
  if (found == nullptr) {
    void *library = nullptr;
    WIDEN_CUDA(cuLibraryLoadData, &library, program.code(), nullptr, nullptr, 0, nullptr, nullptr,
               0);
    const Result result = api.cuLibraryGetKernel(&kernel, library, program.entry);
    if (result == 0) found = static_cast<LoadedKernel *>(malloc(sizeof(LoadedKernel)));
    if (found == nullptr) {
      api.cuLibraryUnload(library);
      WIDEN_TRY(check(result, "cuLibraryGetKernel", error));
      return fail(error, WIDEN_OUT_OF_MEMORY, "no memory to load a kernel");
    }
    *found = {program.digest, kernel, {}, kernels};
    kernels = found;
  }
  kernel = found->kernel;
  if (!found->prepared[device]) {
    WIDEN_CUDA(cuKernelSetAttribute, kMaxDynamicSharedBytes, program.shared_bytes, kernel, device);
    found->prepared[device] = true;
  }
  return WIDEN_OK;
}

widen_status launch(Queue &queue, const Program &program, char *arguments, const uint32_t *blocks,
                    widen_error *error) {
  void *kernel = nullptr;
  WIDEN_TRY(find_kernel(program, static_cast<int>(queue.state), kernel, error));
  // A TensorArgument starts with its pointer.
  void *parameters[kMaxParameters];
  for (uint32_t index = 0; index < program.parameter_count; ++index) {
    parameters[index] = arguments + program.parameters[index].offset;
  }
  WIDEN_CUDA(cuLaunchKernel, kernel, blocks[0], blocks[1], blocks[2], kThreads, 1, 1,
             program.shared_bytes, queue.stream, parameters, nullptr);
  return WIDEN_OK;
}

constexpr Driver kDriver = {
    {INT32_MAX, 65535, 65535}, INT64_MAX, open, close, allocate, release, upload, download, launch};

const Driver &driver() {
  return kDriver;
}

Text device_name(const Queue &queue) {
  char name[256] = "";
  api.cuDeviceGetName(name, sizeof(name), static_cast<int>(queue.state));
  return Text().add("%s", name);
}

}  // namespace

const Backend cuda_backend = {driver, device_name, check_memory, check_waiting};

}  // namespace widen::gpu
