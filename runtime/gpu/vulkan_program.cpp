// From a Program to a pipeline that one device can run.
#if __has_include(<vulkan/vulkan_core.h>)

#include <algorithm>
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
    case 4433:
    case 4434: return device.stores_16_bits ? nullptr : "uniformAndStorageBuffer16BitAccess";
    case 4448:
    case 4449: return device.stores_8_bits ? nullptr : "uniformAndStorageBuffer8BitAccess";
    default: return "a feature that this release does not know";
  }
}

widen_status check_features(const Device &device, const Program &program, widen_error *error) {
  const char *missing = program.shared_bytes > device.properties.limits.maxComputeSharedMemorySize
                            ? "32 KB of shared memory"
                            : nullptr;
  for (const auto *word = static_cast<const uint32_t *>(program.code()) + kHeaderWords;
       *word == kOpCapability && missing == nullptr; word += 2) {
    missing = missing_feature(device, word[1]);
  }
  if (missing == nullptr) return WIDEN_OK;
  return fail(error, WIDEN_TARGET_UNAVAILABLE, "this kernel needs %s, which %s lacks", missing,
              device.properties.deviceName);
}

// Unless a module asks otherwise, a driver may assume that no value is -0, infinite or NaN. Only a
// device that can keep them may be asked. Returns the end of the copy.
uint32_t *copy_keeping_specials(const Device &device, const Program &program, uint32_t *copy) {
  constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16;
  constexpr uint32_t kCapability = 4466, kMode = 4461;  // SignedZeroInfNanPreserve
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
  if (device.keeps_specials[0]) {
    take(kHeaderWords);
    while (*word == kOpCapability) take(2);
    add({kOpCapability, kCapability, 7 << 16 | kOpExtension});
    copy = static_cast<uint32_t *>(mempcpy(copy, kExtension, sizeof(kExtension)));
    while ((*word & 0xFFFF) != kOpEntryPoint) take(*word >> 16);
    const uint32_t entry = word[2];
    take(*word >> 16);
    add({4 << 16 | kOpExecutionMode, entry, kMode, 32});
    if (device.keeps_specials[1]) add({4 << 16 | kOpExecutionMode, entry, kMode, 64});
  }
  return std::copy(word, end, copy);
}

widen_status create_module(const Device &device, const Program &program, VkShaderModule &module,
                           widen_error *error) {
  constexpr size_t kAddedBytes = 17 * sizeof(uint32_t);
  auto *code = static_cast<uint32_t *>(malloc(program.code_bytes + kAddedBytes));
  VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (code != nullptr) {
    const size_t bytes = (copy_keeping_specials(device, program, code) - code) * sizeof(uint32_t);
    const VkShaderModuleCreateInfo wanted{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                          bytes, code};
    result = api.CreateShaderModule(device.device, &wanted, nullptr, &module);
  }
  free(code);
  return check(result, "vkCreateShaderModule", error);
}

}  // namespace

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

}  // namespace widen::gpu::vk

#endif
