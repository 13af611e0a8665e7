#if __has_include(<vulkan/vulkan_core.h>)

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime/gpu/vulkan_device.h"

namespace widen::gpu::vk {

namespace {

constexpr VkDeviceSize kScalarBytes = kMaxParameters * sizeof(uint64_t);

// A binding must start at an aligned address, so the kernel is told the rest of the way.
widen_status bind(const Device &device, TensorArgument &tensor, VkDescriptorBufferInfo &place,
                  widen_error *error) {
  if (tensor.begin == nullptr) return WIDEN_OK;
  WIDEN_TRY(locate(device, tensor.begin, tensor.end - tensor.begin, place, error));
  const VkPhysicalDeviceLimits &limits = device.properties.limits;
  const VkDeviceSize slack = place.offset % limits.minStorageBufferOffsetAlignment;
  place.offset -= slack;
  place.range += slack;
  tensor.offset = (tensor.data - tensor.begin + static_cast<int64_t>(slack)) / tensor.element_bytes;
  const uint64_t most =
      std::min<uint64_t>(limits.maxStorageBufferRange, INT32_MAX * tensor.element_bytes);
  if (place.range <= most) return WIDEN_OK;
  return fail(error, WIDEN_TARGET_UNAVAILABLE,
              "a tensor spans %" PRIu64 " bytes, and %s takes %" PRIu64 "; split the call",
              place.range, device.properties.deviceName, most);
}

widen_status set_parameters(const Device &device, const Program &program, char *arguments,
                            widen_error *error) {
  VkDescriptorBufferInfo places[1 + kVulkanTensors];
  VkWriteDescriptorSet writes[1 + kVulkanTensors];
  // An absent tensor is bound to the scalars, since a masked load still reads the first element.
  for (uint32_t index = 0; index <= kVulkanTensors; ++index) {
    places[index] = {device.staging.buffer, 0, kScalarBytes};
    writes[index] = {
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        nullptr,
        device.set,
        index,
        0,
        1,
        index == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        nullptr,
        &places[index],
        nullptr};
  }
  // Halide puts the tensors first, and then the scalars from the widest down.
  auto *scalars = static_cast<char *>(device.mapped);
  for (uint32_t index = 0; index < program.parameter_count; ++index) {
    const auto [offset, bytes] = program.parameters[index];
    if (bytes == 0) {
      auto &tensor = *reinterpret_cast<TensorArgument *>(arguments + offset);
      WIDEN_TRY(bind(device, tensor, places[1 + index], error));
    }
    memcpy(scalars, arguments + offset, bytes);
    scalars += bytes;
  }
  api.UpdateDescriptorSets(device.device, 1 + kVulkanTensors, writes, 0, nullptr);
  return WIDEN_OK;
}

}  // namespace

widen_status launch(Queue &queue, const Program &program, char *arguments, const uint32_t *blocks,
                    widen_error *error) {
  const Lock lock(mutex);
  auto &device = *static_cast<Device *>(queue.device);
  VkPipeline pipeline = nullptr;
  WIDEN_TRY(find_pipeline(device, program, pipeline, error));
  WIDEN_TRY(set_parameters(device, program, arguments, error));
  WIDEN_TRY(device.begin(error));
  api.CmdBindPipeline(device.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  api.CmdBindDescriptorSets(device.commands, VK_PIPELINE_BIND_POINT_COMPUTE, device.layout, 0, 1,
                            &device.set, 0, nullptr);
  api.CmdDispatch(device.commands, blocks[0], blocks[1], blocks[2]);
  return device.submit_and_wait(error);
}

}  // namespace widen::gpu::vk

#endif
