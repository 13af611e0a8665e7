// Devices that are full, flush, or lack features. They are the real one, behind replaced functions.
#include <cstring>
#include <numeric>

#include "runtime/gpu/vulkan_device.h"
#include "tests/support/reductions.h"

namespace widen::test {
namespace {

using gpu::vk::api;

gpu::vk::Api real;

// Asking for a device that does not exist loads the driver, and opens none.
void load_driver() {
  gpu::Queue queue{};
  queue.gpu = 99;
  gpu::vk::open(queue, nullptr);
  real = api;
}

widen_status run(const Problem &problem, widen_error &error) {
  return problem.run(library_under_test(), make_context(WIDEN_TARGET_VULKAN), &error);
}

int calls_before_failure;
int buffers_and_memories;

template <auto kFunction, int kHolds, typename... Arguments>
VkResult unless_full(Arguments... arguments) {
  if (calls_before_failure-- == 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  buffers_and_memories += kHolds;
  return (real.*kFunction)(arguments...);
}

template <auto kFunction, typename Handle>
void counted(VkDevice device, Handle handle, const VkAllocationCallbacks *callbacks) {
  if (handle != nullptr) --buffers_and_memories;
  (real.*kFunction)(device, handle, callbacks);
}

#define WIDEN_MAY_FAIL(name, holds) api.name = unless_full<&gpu::vk::Api::name, holds>

TEST(FullVulkanDevice, EachAllocationCanFailAndNothingIsWrittenOrLeaked) {
  load_driver();
  WIDEN_MAY_FAIL(CreateBuffer, 1);
  WIDEN_MAY_FAIL(AllocateMemory, 1);
  WIDEN_MAY_FAIL(BindBufferMemory, 0);
  WIDEN_MAY_FAIL(CreateDevice, 0);
  WIDEN_MAY_FAIL(CreateDescriptorPool, 0);
  WIDEN_MAY_FAIL(AllocateCommandBuffers, 0);
  WIDEN_MAY_FAIL(MapMemory, 0);
  WIDEN_MAY_FAIL(CreateShaderModule, 0);
  WIDEN_MAY_FAIL(CreateComputePipelines, 0);
  WIDEN_MAY_FAIL(QueueSubmit, 0);
  api.DestroyBuffer = counted<&gpu::vk::Api::DestroyBuffer>;
  api.FreeMemory = counted<&gpu::vk::Api::FreeMemory>;

  const GemmProblem gemm =
      product(tensor_of(WIDEN_F32, {2, 3}, {1}), tensor_of(WIDEN_F32, {3, 2}, {2}));
  gemm.out.assign({7});
  const auto fails_after = [&](int calls) {
    calls_before_failure = calls;
    widen_error error{};
    const widen_status status = run(gemm, error);
    if (status == WIDEN_OK) return false;
    EXPECT_TRUE(refused(status, error, WIDEN_OUT_OF_MEMORY, "the Vulkan device is out of memory"));
    EXPECT_EQ(gemm.out.values(), std::vector<double>(4, 7));
    EXPECT_LE(buffers_and_memories, 2) << "more than the staging buffer is held";
    return true;
  };
  // Opening keeps what it has made, so each count is tried until that is used up.
  int calls = 0;
  while (calls < 100 && fails_after(calls) && fails_after(calls) && fails_after(calls)) ++calls;
  EXPECT_GT(calls, 10);
  EXPECT_EQ(gemm.out.values(), std::vector<double>(4, 6));
  EXPECT_EQ(buffers_and_memories, 2);
}

// The validation layer would report a kernel that used a feature which is not enabled.
TEST(PoorVulkanDevice, RunsF32AndNamesWhatOtherTypesNeed) {
  load_driver();
  api.GetPhysicalDeviceFeatures2 = [](VkPhysicalDevice, VkPhysicalDeviceFeatures2 *) {};
  widen_error error{};
  const GemmProblem plain =
      product(tensor_of(WIDEN_F32, {9, 3}, {1}), tensor_of(WIDEN_F32, {3, 2}, {2}));
  EXPECT_EQ(run(plain, error), WIDEN_OK) << error.message;
  EXPECT_EQ(plain.out.values(), std::vector<double>(18, 6));
  for (const widen_type type : {WIDEN_F32, WIDEN_TF32}) {
    const ReduceProblem mean = reduction(WIDEN_REDUCE_MEAN, line_of(type, {1, 2, 4}));
    EXPECT_EQ(run(mean, error), WIDEN_OK) << error.message;
    EXPECT_EQ(mean.out.values()[0], static_cast<float>(7.0 / 3));
  }
  for (const auto &[type, feature] :
       {std::pair{WIDEN_F64, "64"}, {WIDEN_F16, "16"}, {WIDEN_I8, "8"}}) {
    const GemmProblem gemm = random_product(type, type, {2, 2, 2});
    gemm.out.assign({7});
    EXPECT_TRUE(refused(run(gemm, error), error, WIDEN_TARGET_UNAVAILABLE, "this kernel needs "));
    EXPECT_TRUE(contains(std::string(error.message, strcspn(error.message, ",")), feature));
    EXPECT_EQ(gemm.out.values(), std::vector<double>(4, 7));
  }
}

TEST(VulkanDeviceWithoutNarrowStorage, RefusesNarrowTensors) {
  load_driver();
  api.GetPhysicalDeviceFeatures2 = [](VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *all) {
    real.GetPhysicalDeviceFeatures2(device, all);
    auto &v11 = *static_cast<VkPhysicalDeviceVulkan11Features *>(all->pNext);
    auto &v12 = *static_cast<VkPhysicalDeviceVulkan12Features *>(v11.pNext);
    v11.storageBuffer16BitAccess = v11.uniformAndStorageBuffer16BitAccess = VK_FALSE;
    v12.storageBuffer8BitAccess = v12.uniformAndStorageBuffer8BitAccess = VK_FALSE;
  };
  widen_error error{};
  EXPECT_EQ(run(random_product(WIDEN_F32, WIDEN_F32, {2, 2, 2}), error), WIDEN_OK) << error.message;
  for (const auto &[type, feature] :
       {std::pair{WIDEN_BF16, "Buffer16BitAccess"}, {WIDEN_I8, "Buffer8BitAccess"}}) {
    EXPECT_TRUE(refused(run(random_product(type, type, {2, 2, 2}), error), error,
                        WIDEN_TARGET_UNAVAILABLE, feature));
    const ReduceProblem narrowed = reduction(WIDEN_REDUCE_SUM, line_of(WIDEN_F32, {1}), {}, type);
    EXPECT_TRUE(refused(run(narrowed, error), error, WIDEN_TARGET_UNAVAILABLE, feature));
  }
}

// This device offers to round to even in f32 alone.
TEST(VulkanDeviceWithRoundingModes, IsAskedForWhatItOffers) {
  load_driver();
  api.GetPhysicalDeviceProperties2 = [](VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all) {
    real.GetPhysicalDeviceProperties2(device, all);
    auto &floats = *static_cast<VkPhysicalDeviceFloatControlsProperties *>(all->pNext);
    floats.roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
    floats.shaderRoundingModeRTEFloat16 = VK_FALSE;
    floats.shaderRoundingModeRTEFloat32 = floats.shaderRoundingModeRTEFloat64 = VK_TRUE;
  };
  static std::vector<uint32_t> widths;
  api.CreateShaderModule = [](VkDevice device, const VkShaderModuleCreateInfo *module,
                              const VkAllocationCallbacks *callbacks, VkShaderModule *made) {
    constexpr uint32_t kExecutionMode = 4 << 16 | 16, kRoundingModeRte = 4462;
    const uint32_t *end = module->pCode + module->codeSize / 4;
    for (const uint32_t *word = module->pCode + 5; word < end; word += *word >> 16) {
      if (*word == kExecutionMode && word[2] == kRoundingModeRte) widths.push_back(word[3]);
    }
    return real.CreateShaderModule(device, module, callbacks, made);
  };
  widen_error error{};
  EXPECT_EQ(run(random_product(WIDEN_F32, WIDEN_F32, {2, 2, 2}), error), WIDEN_OK) << error.message;
  EXPECT_EQ(widths, std::vector<uint32_t>{32});
}

#if defined(__x86_64__)
// lavapipe's threads keep the float mode of the thread that opens the device.
TEST(FlushingVulkanDevice, LosesNoSubnormalOfANarrowType) {
  const unsigned usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual | 0x8040);
  void *none = nullptr;
  widen_vulkan_allocate(nullptr, 0, &none, nullptr);
  __builtin_ia32_ldmxcsr(usual);
  const auto multiplied = [](widen_type type, double a, double b) {
    const GemmProblem gemm = product(tensor_of(type, {9, 4}, {a}), tensor_of(type, {4, 9}, {b}));
    widen_error error{};
    EXPECT_EQ(run(gemm, error), WIDEN_OK) << error.message;
    return gemm.out.values().back();
  };
  ASSERT_EQ(multiplied(WIDEN_F32, 0x1p-140, 0x1p100), 0) << "this device does not flush";
  EXPECT_EQ(multiplied(WIDEN_E4M3, 0x1p-9, 448), 3.5);
  EXPECT_EQ(multiplied(WIDEN_E5M2, -0x1p-16, 0x1p15), -2);
  EXPECT_EQ(multiplied(WIDEN_F16, 0x3p-24, 0x1p15), 0x3p-7);

  std::vector<uint64_t> codes(1 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  for (const widen_type type : {WIDEN_F16, WIDEN_BF16, WIDEN_E4M3, WIDEN_E5M2}) {
    for (const widen_type wide : {WIDEN_F32, WIDEN_F64}) {
      CastProblem widening;
      widening.in = vector_of_bits(type, codes);
      widening.out = Tensor(wide, widening.in.shape());
      EXPECT_EQ(Judge(widening).fault(library_under_test(), make_context(WIDEN_TARGET_VULKAN)), "");
    }
  }
}
#endif

}  // namespace
}  // namespace widen::test
