// The Vulkan functions of the C interface. All the libraries in a program share them
// and the driver, and so their devices and their memory.
#include "runtime/core/execution.h"
#include "runtime/core/gpu_calls.h"

#if __has_include(<vulkan/vulkan_core.h>)
#include "runtime/gpu/vulkan_device.h"
#endif

namespace widen::gpu {
namespace {

#ifdef VK_VERSION_1_2
constexpr Driver kDriver = {
    {65535, 65535, 65535}, INT32_MAX,  vk::open,     [](Queue &) {}, vk::allocate,
    vk::release,           vk::upload, vk::download, vk::launch};

Text device_name(const Queue &queue) {
  return Text().add("%s", static_cast<const vk::Device *>(queue.device)->properties.deviceName);
}
#else
widen_status open_nothing(Queue & /*queue*/, widen_error *error) {
  return fail(error, WIDEN_TARGET_UNAVAILABLE,
              "a Widen that was built with Vulkan's headers, from the package libvulkan-dev");
}
constexpr Driver kDriver = {
    {}, 0, open_nothing, nullptr, nullptr, [](Queue &, void *) {}, nullptr, nullptr, nullptr};
constexpr Text (*device_name)(const Queue &) = nullptr;
#endif

}  // namespace

extern "C" WIDEN_API WIDEN_SHARED const Driver *widen_shared_vulkan() {
  return &kDriver;
}

namespace {

const Driver &driver() {
  return *widen_shared_vulkan();
}

widen_status open(const widen_context *context, Queue &queue, widen_error *error) {
  Execution execution;
  WIDEN_TRY(execution.prepare(context, error));
  queue = {execution.context().gpu, nullptr, nullptr, 0};
  return open_queue(driver(), WIDEN_TARGET_VULKAN, queue, error);
}

widen_status copy(const widen_context *context, void *to, const void *from, size_t bytes,
                  decltype(Driver::upload) Driver::*direction, widen_error *error) {
  Queue queue;
  WIDEN_TRY(open(context, queue, error));
  if (bytes == 0) return WIDEN_OK;
  if (to == nullptr || from == nullptr) return WIDEN_INVALID(error, "to or from is NULL");
  return (driver().*direction)(queue, to, from, bytes, error);
}

}  // namespace

const Backend vulkan_backend = {driver, device_name, nullptr, nullptr};

}  // namespace widen::gpu

using namespace widen::gpu;

WIDEN_SHARED widen_status widen_vulkan_allocate(const widen_context *context, size_t bytes,
                                                void **memory, widen_error *error) {
  if (memory == nullptr) return WIDEN_INVALID(error, "the memory pointer is NULL");
  *memory = nullptr;
  Queue queue;
  WIDEN_TRY(open(context, queue, error));
  return bytes == 0 ? WIDEN_OK : driver().allocate(queue, bytes, memory, error);
}

WIDEN_SHARED void widen_vulkan_release(void *memory) {
  Queue queue{};
  driver().release(queue, memory);
}

WIDEN_SHARED widen_status widen_vulkan_upload(const widen_context *context, void *to,
                                              const void *from, size_t bytes, widen_error *error) {
  return copy(context, to, from, bytes, &Driver::upload, error);
}

WIDEN_SHARED widen_status widen_vulkan_download(const widen_context *context, void *to,
                                                const void *from, size_t bytes,
                                                widen_error *error) {
  return copy(context, to, from, bytes, &Driver::download, error);
}
