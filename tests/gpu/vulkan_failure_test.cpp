// Devices that are full, or lack features. They are the real one, behind replaced functions.
#include <cstring>

#include "runtime/gpu/vulkan_device.h"
#include "tests/support/support.h"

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
  for (const auto &[type, feature] :
       {std::pair{WIDEN_F64, "64"}, {WIDEN_F16, "16"}, {WIDEN_I8, "8"}}) {
    const GemmProblem gemm = random_product(type, type, {2, 2, 2});
    gemm.out.assign({7});
    EXPECT_TRUE(refused(run(gemm, error), error, WIDEN_TARGET_UNAVAILABLE, "this kernel needs "));
    EXPECT_TRUE(contains(std::string(error.message, strcspn(error.message, ",")), feature));
    EXPECT_EQ(gemm.out.values(), std::vector<double>(4, 7));
  }
}

}  // namespace
}  // namespace widen::test
