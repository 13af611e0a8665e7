// Runs a Program on a device.
#if __has_include(<vulkan/vulkan_core.h>)

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "runtime/gpu/vulkan_device.h"

namespace widen::gpu::vk {

struct LoadedProgram {
  uint64_t digest;
  VkPipeline pipeline;
  LoadedProgram *next;
};

namespace {

// An instruction starts with its length in words, and its opcode.
constexpr uint32_t kHeaderWords = 5;
constexpr uint32_t kOpCapability = 2 << 16 | 17;

// The feature that a SPIR-V capability needs, if the device lacks it.
const char *missing_feature(const Device &device, uint32_t capability) {
  if (capability < 64 && (device.capabilities >> capability & 1) != 0) return nullptr;
  switch (capability) {
    case 10: return "shaderFloat64";
    case 11: return "shaderInt64";
    case 22: return "shaderInt16";
    case 39: return "shaderInt8";
    default: return "a feature that this release does not know";
  }
}

// Whether a buffer of the program holds integers of so many bits. Halide declares no capability
// for that, and never has a narrow float.
bool stores(const Program &program, uint32_t bits) {
  constexpr uint32_t kOpTypeInt = 4 << 16 | 21, kOpTypeRuntimeArray = 3 << 16 | 29;
  const auto *word = static_cast<const uint32_t *>(program.code());
  const uint32_t *end = word + program.code_bytes / sizeof(uint32_t);
  uint32_t types[2] = {};  // without a sign, and with one
  for (word += kHeaderWords; word < end; word += *word >> 16) {
    if (*word == kOpTypeInt && word[2] == bits) types[word[3]] = word[1];
    if (*word == kOpTypeRuntimeArray && (word[2] == types[0] || word[2] == types[1])) return true;
  }
  return false;
}

widen_status check_features(const Device &device, const Program &program, widen_error *error) {
  const char *missing = program.shared_bytes > device.properties.limits.maxComputeSharedMemorySize
                            ? "32 KB of shared memory"
                            : nullptr;
  if (!device.stores_16_bits && stores(program, 16)) missing = "uniformAndStorageBuffer16BitAccess";
  if (!device.stores_8_bits && stores(program, 8)) missing = "uniformAndStorageBuffer8BitAccess";
  for (const auto *word = static_cast<const uint32_t *>(program.code()) + kHeaderWords;
       *word == kOpCapability && missing == nullptr; word += 2) {
    missing = missing_feature(device, word[1]);
  }
  if (missing == nullptr) return WIDEN_OK;
  return fail(error, WIDEN_TARGET_UNAVAILABLE, "this kernel needs %s, which %s lacks", missing,
              device.properties.deviceName);
}

// Unless a module asks otherwise, a driver may round toward zero, and assume that no value is -0,
// infinite or NaN. Only what a device offers may be asked for. Returns the end of the copy.
uint32_t *copy_with_float_controls(const Device &device, const Program &program, uint32_t *copy) {
  constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16;
  const struct {
    uint32_t capability, mode;
    const bool *widths;
  } controls[] = {{4466, 4461, device.keeps_specials},   // SignedZeroInfNanPreserve
                  {4467, 4462, device.rounds_to_even}};  // RoundingModeRTE
  constexpr char kExtension[24] = "SPV_KHR_float_controls";
  const auto *word = static_cast<const uint32_t *>(program.code());
  const uint32_t *end = word + program.code_bytes / sizeof(uint32_t);
  const auto take = [&](uint32_t count) {
    copy = std::copy_n(word, count, copy);
    word += count;
  };
  const auto add = [&](std::initializer_list<uint32_t> words) {
    copy = std::copy(words.begin(), words.end(), copy);
  };
  take(kHeaderWords);
  while (*word == kOpCapability) take(2);
  const uint32_t *without_controls = copy;
  for (const auto &control : controls) {
    if (std::count(control.widths, control.widths + 3, true) > 0)
      add({kOpCapability, control.capability});
  }
  if (copy != without_controls) {
    add({7 << 16 | kOpExtension});
    copy = static_cast<uint32_t *>(mempcpy(copy, kExtension, sizeof(kExtension)));
  }
  while ((*word & 0xFFFF) != kOpEntryPoint) take(*word >> 16);
  const uint32_t entry = word[2];
  take(*word >> 16);
  for (const auto &control : controls) {
    for (const int at : {0, 1, 2}) {
      if (control.widths[at]) add({4 << 16 | kOpExecutionMode, entry, control.mode, 16U << at});
    }
  }
  return std::copy(word, end, copy);
}

widen_status create_module(const Device &device, const Program &program, VkShaderModule &module,
                           widen_error *error) {
  constexpr size_t kAddedBytes = (2 * (2 + 3 * 4) + 7) * sizeof(uint32_t);
  auto *code = static_cast<uint32_t *>(malloc(program.code_bytes + kAddedBytes));
  VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (code != nullptr) {
    const size_t bytes =
        (copy_with_float_controls(device, program, code) - code) * sizeof(uint32_t);
    const VkShaderModuleCreateInfo wanted{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                          bytes, code};
    result = api.CreateShaderModule(device.device, &wanted, nullptr, &module);
  }
  free(code);
  return check(result, "vkCreateShaderModule", error);
}

// Loads the program on its first use.
widen_status find_pipeline(Device &device, const Program &program, VkPipeline &pipeline,
                           widen_error *error) {
  for (const LoadedProgram *each = device.programs; each != nullptr; each = each->next) {
    pipeline = each->pipeline;
    if (each->digest == program.digest) return WIDEN_OK;
  }
  WIDEN_TRY(check_features(device, program, error));
  auto wanted = typed<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  wanted.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  wanted.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  wanted.stage.pName = program.entry;
  wanted.layout = device.layout;
  WIDEN_TRY(create_module(device, program, wanted.stage.module, error));
  auto *loaded = static_cast<LoadedProgram *>(malloc(sizeof(LoadedProgram)));
  const VkResult result =
      loaded == nullptr
          ? VK_ERROR_OUT_OF_HOST_MEMORY
          : api.CreateComputePipelines(device.device, nullptr, 1, &wanted, nullptr, &pipeline);
  api.DestroyShaderModule(device.device, wanted.stage.module, nullptr);
  if (result == VK_SUCCESS) {
    *loaded = {program.digest, pipeline, device.programs};
    device.programs = loaded;
  } else {
    free(loaded);
  }
  return check(result, "vkCreateComputePipelines", error);
}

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
