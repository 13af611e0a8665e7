// Vulkan has no device pointers. So each buffer gets a range of the host's addresses, with no
// memory behind it, and views of it are made and compared like any others.
#if __has_include(<vulkan/vulkan_core.h>)

#include <search.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/core/view.h"
#include "runtime/gpu/vulkan_device.h"

namespace widen::gpu::vk {
namespace {

struct Allocation {
  const char *begin;
  size_t bytes;
  const Device *device;
  Buffer buffer;
};

void *allocations;  // a tree for tsearch

// Ranges that meet are equal.
int compare(const void *first, const void *second) {
  const auto &a = *static_cast<const Allocation *>(first);
  const auto &b = *static_cast<const Allocation *>(second);
  return a.begin + a.bytes <= b.begin ? -1 : b.begin + b.bytes <= a.begin ? 1 : 0;
}

Allocation *find(const void *address) {
  const Allocation key{static_cast<const char *>(address), 1, nullptr, {}};
  void *node = tfind(&key, &allocations, compare);
  return node != nullptr ? *static_cast<Allocation **>(node) : nullptr;
}

widen_status bind_memory(const Device &device, VkMemoryPropertyFlags flags, Buffer &buffer,
                         widen_error *error) {
  VkMemoryRequirements needs;
  api.GetBufferMemoryRequirements(device.device, buffer.buffer, &needs);
  // The host reads uncached memory very slowly, and drivers may list that first.
  const VkMemoryPropertyFlags cached =
      (flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0 ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0;
  for (const VkMemoryPropertyFlags sought : {flags | cached, flags}) {
    for (uint32_t index = 0; index < device.memory.memoryTypeCount; ++index) {
      const VkMemoryType &type = device.memory.memoryTypes[index];
      if ((needs.memoryTypeBits >> index & 1) == 0 || (type.propertyFlags & sought) != sought ||
          needs.size > device.memory.memoryHeaps[type.heapIndex].size) {
        continue;
      }
      const VkMemoryAllocateInfo wanted{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                        index};
      VkDeviceMemory memory = nullptr;  // which a failure leaves undefined
      WIDEN_VULKAN(AllocateMemory, device.device, &wanted, nullptr, &memory);
      buffer.memory = memory;
      WIDEN_VULKAN(BindBufferMemory, device.device, buffer.buffer, buffer.memory, 0);
      return WIDEN_OK;
    }
  }
  return check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "every heap", error);
}

widen_status copy(Queue &queue, const void *address, char *host, size_t bytes, bool upload,
                  widen_error *error) {
  const Lock lock(mutex);
  const auto &device = *static_cast<Device *>(queue.device);
  VkDescriptorBufferInfo place;
  WIDEN_TRY(locate(device, static_cast<const char *>(address), bytes, place, error));
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t part = std::min(kStagingBytes, bytes - done);
    const VkDeviceSize offset = place.offset + done;
    const VkBufferCopy region{upload ? 0 : offset, upload ? offset : 0, part};
    if (upload) memcpy(device.mapped, host + done, part);
    WIDEN_TRY(device.begin(error));
    api.CmdCopyBuffer(device.commands, upload ? device.staging.buffer : place.buffer,
                      upload ? place.buffer : device.staging.buffer, 1, &region);
    WIDEN_TRY(device.submit_and_wait(error));
    if (!upload) memcpy(host + done, device.mapped, part);
  }
  return WIDEN_OK;
}

}  // namespace

widen_status Device::create_buffer(size_t bytes, VkMemoryPropertyFlags flags, Buffer &made,
                                   widen_error *error) const {
  VkDeviceSize largest = 0;
  for (uint32_t index = 0; index < memory.memoryHeapCount; ++index) {
    largest = std::max(largest, memory.memoryHeaps[index].size);
  }
  if (bytes > largest) return check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "every heap", error);
  auto wanted = typed<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  wanted.size = bytes;
  wanted.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  Buffer fresh{};
  WIDEN_VULKAN(CreateBuffer, device, &wanted, nullptr, &fresh.buffer);
  const widen_status status = bind_memory(*this, flags, fresh, error);
  if (status == WIDEN_OK) {
    made = fresh;
  } else {
    destroy_buffer(fresh);
  }
  return status;
}

void Device::destroy_buffer(const Buffer &buffer) const {
  api.DestroyBuffer(device, buffer.buffer, nullptr);
  api.FreeMemory(device, buffer.memory, nullptr);
}

widen_status locate(const Device &device, const char *begin, size_t bytes,
                    VkDescriptorBufferInfo &place, widen_error *error) {
  const Allocation *found = find(begin);
  if (found == nullptr || found->device != &device ||
      bytes > static_cast<size_t>(found->begin + found->bytes - begin)) {
    return WIDEN_INVALID(error,
                         "the %zu bytes at %p do not lie within one block that "
                         "widen_vulkan_allocate gave for this device",
                         bytes, static_cast<const void *>(begin));
  }
  place = {found->buffer.buffer, static_cast<VkDeviceSize>(begin - found->begin), bytes};
  return WIDEN_OK;
}

widen_status allocate(Queue &queue, size_t bytes, void **memory, widen_error *error) {
  const Lock lock(mutex);
  const auto *device = static_cast<Device *>(queue.device);
  Buffer buffer;
  WIDEN_TRY(device->create_buffer(bytes, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, buffer, error));
  void *range = os::reserve_addresses(bytes);
  auto *allocation = static_cast<Allocation *>(malloc(sizeof(Allocation)));
  if (range != nullptr && allocation != nullptr) {
    *allocation = {static_cast<char *>(range), bytes, device, buffer};
    if (tsearch(allocation, &allocations, compare) != nullptr) {
      *memory = range;
      return WIDEN_OK;
    }
  }
  if (range != nullptr) os::release_addresses(range, bytes);
  free(allocation);
  device->destroy_buffer(buffer);
  return fail(error, WIDEN_OUT_OF_MEMORY, "no addresses are left for %zu bytes", bytes);
}

void release(Queue & /*queue*/, void *memory) {
  if (!is_owner()) return;
  const Lock lock(mutex);
  Allocation *found = find(memory);
  if (found == nullptr || found->begin != memory) return;
  tdelete(found, &allocations, compare);
  found->device->destroy_buffer(found->buffer);
  os::release_addresses(memory, found->bytes);
  free(found);
}

widen_status upload(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error) {
  return copy(queue, to, static_cast<char *>(const_cast<void *>(from)), bytes, true, error);
}

widen_status download(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error) {
  return copy(queue, from, static_cast<char *>(to), bytes, false, error);
}

}  // namespace widen::gpu::vk

#endif
