#if __has_include(<vulkan/vulkan_core.h>)

#include "runtime/gpu/vulkan_device.h"

#include <initializer_list>

namespace widen::gpu::vk {

Api api;
os::Mutex mutex;

namespace {

constexpr uint32_t kMaxDevices = 16;
constexpr uint32_t kMaxFamilies = 32;

Loading loading;
Device devices[kMaxDevices];
int32_t device_count;

// Makes the object unless an earlier attempt did. So opening a device that is full leaks nothing,
// and can be tried again.
#define WIDEN_MAKE(object, name, ...)       \
  do {                                      \
    auto made = (object);                   \
    if (made != nullptr) break;             \
    WIDEN_VULKAN(name, __VA_ARGS__, &made); \
    (object) = made;                        \
  } while (false)

bool is_usable(const VkPhysicalDeviceProperties &properties) {
  const VkPhysicalDeviceLimits &limits = properties.limits;
  return properties.apiVersion >= VK_API_VERSION_1_2 &&
         limits.maxComputeWorkGroupInvocations >= kThreads &&
         limits.maxComputeWorkGroupSize[0] >= kThreads &&
         limits.maxPerStageDescriptorStorageBuffers >= kVulkanTensors;
}

void list_devices(VkInstance instance) {
  VkPhysicalDevice found[kMaxDevices];
  uint32_t count = kMaxDevices;
  if (api.EnumeratePhysicalDevices(instance, &count, found) < 0) return;
  for (const auto type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU}) {
    for (uint32_t index = 0; index < count; ++index) {
      VkPhysicalDeviceProperties properties;
      api.GetPhysicalDeviceProperties(found[index], &properties);
      if (properties.deviceType != type || !is_usable(properties)) continue;
      devices[device_count].physical = found[index];
      devices[device_count++].properties = properties;
    }
  }
}

void load(widen_error *failure) {
  SystemLibrary library(os::kVulkanLibrary);
#define WIDEN_FIND(name) library.find("vk" #name, api.name);
  WIDEN_VULKAN_FUNCTIONS(WIDEN_FIND)
  if (library.missing() != nullptr) {
    fail(failure, 0, "a Vulkan 1.2 loader, but %s %s", os::kVulkanLibrary,
         library.found() ? "is too old" : "cannot be loaded");
    return;
  }
  auto application = typed<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Widen";
  application.apiVersion = VK_API_VERSION_1_2;
  auto wanted = typed<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  wanted.pApplicationInfo = &application;
  VkInstance instance = nullptr;
  const VkResult result = api.CreateInstance(&wanted, nullptr, &instance);
  if (result == VK_SUCCESS) return list_devices(instance);
  fail(failure, 0, "a Vulkan driver, but vkCreateInstance failed with %d", result);
}

void read_float_controls(const VkPhysicalDeviceFloatControlsProperties &floats, Device &device) {
  device.keeps_specials[1] = floats.shaderSignedZeroInfNanPreserveFloat32;
  device.keeps_specials[2] = floats.shaderSignedZeroInfNanPreserveFloat64;
  // Widths that are not independent must be given one rounding mode.
  const auto independence = floats.roundingModeIndependence;
  const bool all_apart = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  const bool none_apart = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  const bool single = floats.shaderRoundingModeRTEFloat32;
  const bool others = floats.shaderRoundingModeRTEFloat16 && floats.shaderRoundingModeRTEFloat64 &&
                      (single || !none_apart);
  device.rounds_to_even[0] = others && !all_apart;
  device.rounds_to_even[1] = single && (others || !none_apart);
  device.rounds_to_even[2] = all_apart ? floats.shaderRoundingModeRTEFloat64 : others;
}

// Enables the types that the device has. Each program is checked against them when it is loaded.
widen_status create_device(Device &device, uint32_t family, widen_error *error) {
  auto v12 = typed<VkPhysicalDeviceVulkan12Features>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  auto v11 = typed<VkPhysicalDeviceVulkan11Features>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
  auto all = typed<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  all.pNext = &v11;
  v11.pNext = &v12;
  api.GetPhysicalDeviceFeatures2(device.physical, &all);
  all.features.robustBufferAccess = VK_FALSE;  // the only one that costs time
  device.capabilities = uint64_t{1} << 1 | uint64_t{all.features.shaderFloat64} << 10 |
                        uint64_t{all.features.shaderInt64} << 11 |
                        uint64_t{all.features.shaderInt16} << 22 | uint64_t{v12.shaderInt8} << 39;
  device.stores_8_bits = v12.storageBuffer8BitAccess && v12.uniformAndStorageBuffer8BitAccess;
  device.stores_16_bits = v11.storageBuffer16BitAccess && v11.uniformAndStorageBuffer16BitAccess;

  auto floats = typed<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  auto properties =
      typed<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  properties.pNext = &floats;
  api.GetPhysicalDeviceProperties2(device.physical, &properties);
  read_float_controls(floats, device);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
  auto wanted = typed<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  wanted.pNext = &all;
  wanted.queueCreateInfoCount = 1;
  wanted.pQueueCreateInfos = &queue;
  WIDEN_MAKE(device.device, CreateDevice, device.physical, &wanted, nullptr);
  api.GetDeviceQueue(device.device, family, 0, &device.queue);
  return WIDEN_OK;
}

// Binding 0 holds the scalars, and the tensors follow.
widen_status create_bindings(Device &device, widen_error *error) {
  const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1},
                                        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kVulkanTensors}};
  VkDescriptorSetLayoutBinding bindings[1 + kVulkanTensors];
  for (uint32_t index = 0; index <= kVulkanTensors; ++index) {
    bindings[index] = {index, sizes[index != 0 ? 1 : 0].type, 1, VK_SHADER_STAGE_COMPUTE_BIT,
                       nullptr};
  }
  const VkDescriptorSetLayoutCreateInfo set_info{
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 1 + kVulkanTensors,
      bindings};
  WIDEN_MAKE(device.set_layout, CreateDescriptorSetLayout, device.device, &set_info, nullptr);
  const VkPipelineLayoutCreateInfo layout_info{
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &device.set_layout, 0, nullptr};
  WIDEN_MAKE(device.layout, CreatePipelineLayout, device.device, &layout_info, nullptr);
  const VkDescriptorPoolCreateInfo pool_info{
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 2, sizes};
  WIDEN_MAKE(device.set_pool, CreateDescriptorPool, device.device, &pool_info, nullptr);
  const VkDescriptorSetAllocateInfo wanted{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           device.set_pool, 1, &device.set_layout};
  WIDEN_MAKE(device.set, AllocateDescriptorSets, device.device, &wanted);
  return WIDEN_OK;
}

widen_status prepare(Device &device, widen_error *error) {
  VkQueueFamilyProperties families[kMaxFamilies];
  uint32_t count = kMaxFamilies;
  api.GetPhysicalDeviceQueueFamilyProperties(device.physical, &count, families);
  api.GetPhysicalDeviceMemoryProperties(device.physical, &device.memory);
  uint32_t family = 0;
  while (family < count && (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++family;
  if (family == count) return fail(error, WIDEN_TARGET_UNAVAILABLE, "it has no compute queue");
  WIDEN_TRY(create_device(device, family, error));
  WIDEN_TRY(create_bindings(device, error));

  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                     family};
  WIDEN_MAKE(device.pool, CreateCommandPool, device.device, &pool, nullptr);
  const VkCommandBufferAllocateInfo commands{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             nullptr, device.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                             1};
  WIDEN_MAKE(device.commands, AllocateCommandBuffers, device.device, &commands);
  if (device.staging.buffer == nullptr) {
    WIDEN_TRY(device.create_buffer(
        kStagingBytes, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
        device.staging, error));
  }
  WIDEN_MAKE(device.mapped, MapMemory, device.device, device.staging.memory, 0, VK_WHOLE_SIZE, 0);
  return WIDEN_OK;
}

}  // namespace

widen_status check(VkResult result, const char *call, widen_error *error) {
  if (result == VK_SUCCESS) return WIDEN_OK;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    return fail(error, WIDEN_OUT_OF_MEMORY, "the Vulkan device is out of memory, in %s", call);
  }
  return fail(error, WIDEN_DEVICE_ERROR, "%s failed with VkResult %d", call, result);
}

bool is_owner() {
  return loading.is_owner();
}

widen_status open(Queue &queue, widen_error *error) {
  if (const char *lack = loading.lack(load))
    return fail(error, WIDEN_TARGET_UNAVAILABLE, "%s", lack);
  if (queue.gpu < 0 || queue.gpu >= device_count) {
    return fail(error, WIDEN_TARGET_UNAVAILABLE,
                "a Vulkan 1.2 device with the number %d, but there are %d such devices", queue.gpu,
                device_count);
  }
  const Lock lock(mutex);
  Device &device = devices[queue.gpu];
  queue.device = &device;
  if (device.ready) return WIDEN_OK;
  widen_error cause;
  const widen_status status = prepare(device, &cause);
  device.ready = status == WIDEN_OK;
  if (device.ready) return WIDEN_OK;
  if (status == WIDEN_OUT_OF_MEMORY) return fail(error, status, "%s", cause.message);
  return fail(error, WIDEN_TARGET_UNAVAILABLE, "a working device, but %s cannot be opened: %s",
              device.properties.deviceName, cause.message);
}

widen_status Device::begin(widen_error *error) const {
  WIDEN_VULKAN(ResetCommandPool, device, pool, 0);
  auto info = typed<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  WIDEN_VULKAN(BeginCommandBuffer, commands, &info);
  return WIDEN_OK;
}

widen_status Device::submit_and_wait(widen_error *error) const {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_MEMORY_WRITE_BIT,
                                VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  api.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, nullptr, 0, nullptr);
  WIDEN_VULKAN(EndCommandBuffer, commands);
  auto submission = typed<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  submission.commandBufferCount = 1;
  submission.pCommandBuffers = &commands;
  WIDEN_VULKAN(QueueSubmit, queue, 1, &submission, nullptr);
  WIDEN_VULKAN(QueueWaitIdle, queue);
  return WIDEN_OK;
}

}  // namespace widen::gpu::vk

#endif
