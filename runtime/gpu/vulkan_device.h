// A Vulkan device, opened once and kept. One mutex guards all of them, and each submission is
// waited for, so one command buffer and one descriptor set are enough.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "runtime/core/gpu_driver.h"
#include "runtime/gpu/system_library.h"

namespace widen::gpu::vk {

// clang-format off
#define WIDEN_VULKAN_FUNCTIONS(each)                                                              \
  each(AllocateCommandBuffers) each(AllocateDescriptorSets) each(AllocateMemory)                  \
  each(BeginCommandBuffer) each(BindBufferMemory) each(CmdBindDescriptorSets)                     \
  each(CmdBindPipeline) each(CmdCopyBuffer) each(CmdDispatch) each(CmdPipelineBarrier)            \
  each(CreateBuffer) each(CreateCommandPool) each(CreateComputePipelines)                         \
  each(CreateDescriptorPool) each(CreateDescriptorSetLayout) each(CreateDevice)                   \
  each(CreateInstance) each(CreatePipelineLayout) each(CreateShaderModule) each(DestroyBuffer)    \
  each(DestroyShaderModule) each(EndCommandBuffer)                                                \
  each(EnumeratePhysicalDevices) each(FreeMemory) each(GetBufferMemoryRequirements)               \
  each(GetDeviceQueue) each(GetPhysicalDeviceFeatures2) each(GetPhysicalDeviceMemoryProperties)   \
  each(GetPhysicalDeviceProperties) each(GetPhysicalDeviceQueueFamilyProperties) each(MapMemory)  \
  each(GetPhysicalDeviceProperties2)                                                              \
  each(QueueSubmit) each(QueueWaitIdle) each(ResetCommandPool) each(UpdateDescriptorSets)
// clang-format on

struct Api {
#define WIDEN_DECLARE(name) PFN_vk##name name;
  WIDEN_VULKAN_FUNCTIONS(WIDEN_DECLARE)
};
extern Api api;
extern os::Mutex mutex;

widen_status check(VkResult result, const char *call, widen_error *error);
#define WIDEN_VULKAN(name, ...) WIDEN_TRY(check(api.name(__VA_ARGS__), "vk" #name, error))

// A zeroed struct of the given type.
template <typename Struct>
Struct typed(VkStructureType type) {
  Struct value{};
  value.sType = type;
  return value;
}

struct Buffer {
  VkBuffer buffer;
  VkDeviceMemory memory;
};

struct LoadedProgram;

// Copies pass through this much mapped memory. It also holds the scalars of a launch.
inline constexpr size_t kStagingBytes = size_t{4} << 20;

// A library may read the properties of a Device that another release opened, so they stay in place.
struct Device {
  VkPhysicalDevice physical;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  uint64_t capabilities;  // a bit for each of the first 64 SPIR-V capabilities that is enabled
  bool stores_8_bits, stores_16_bits;
  // What a module may ask for, in floats of 16, 32 and 64 bits.
  bool keeps_specials[3];  // -0, infinities and NaN
  bool rounds_to_even[3];
  VkDevice device;  // NULL until it is opened
  VkQueue queue;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkDescriptorSetLayout set_layout;
  VkDescriptorPool set_pool;
  VkDescriptorSet set;
  VkPipelineLayout layout;
  Buffer staging;
  void *mapped;
  LoadedProgram *programs;
  bool ready;

  widen_status create_buffer(size_t bytes, VkMemoryPropertyFlags flags, Buffer &made,
                             widen_error *error) const;
  void destroy_buffer(const Buffer &buffer) const;
  // Record commands between these two.
  widen_status begin(widen_error *error) const;
  widen_status submit_and_wait(widen_error *error) const;
};

// The functions of Driver. Queue::device is a Device.
widen_status open(Queue &queue, widen_error *error);
widen_status allocate(Queue &queue, size_t bytes, void **memory, widen_error *error);
void release(Queue &queue, void *memory);
widen_status upload(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error);
widen_status download(Queue &queue, void *to, const void *from, size_t bytes, widen_error *error);
widen_status launch(Queue &queue, const Program &program, char *arguments, const uint32_t *blocks,
                    widen_error *error);

// The buffer that holds these addresses, and their place in it. Hold the mutex.
widen_status locate(const Device &device, const char *begin, size_t bytes,
                    VkDescriptorBufferInfo &place, widen_error *error);

// Whether this process may use the devices, which a fork does not pass on.
bool is_owner();

}  // namespace widen::gpu::vk
