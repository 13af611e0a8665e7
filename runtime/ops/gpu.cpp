#include "runtime/ops/gpu.h"

namespace widen::gpu {

const Calls cuda = {cuda_backend, run_gemm, run_reduce, run_cast, run_rows, run_attention};
const Calls vulkan = {vulkan_backend, run_gemm, run_reduce, run_cast, run_rows, run_attention};

const Calls *calls_of(widen_target target) {
  return target == WIDEN_TARGET_CUDA ? &cuda : target == WIDEN_TARGET_VULKAN ? &vulkan : nullptr;
}

}  // namespace widen::gpu
