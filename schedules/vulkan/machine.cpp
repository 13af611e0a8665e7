#include "schedules/gpu/machine.h"

#include "schedules/lowering/spirv.h"

namespace widen::gpu {

// lavapipe and many mobile GPUs have 32 KB of shared memory.
const Machine kVulkanMachine = {"vulkan-vk_int8-vk_int16-vk_int64-vk_float64-vk_v12",
                                32,
                                false,
                                false,
                                4,
                                4,
                                32 << 10,
                                lower_for_spirv,
                                finish_spirv,
                                "\x03\x02\x23\x07"};

}  // namespace widen::gpu
