#include "schedules/gpu/machine.h"

#include "schedules/lowering/ptx.h"

namespace widen::gpu {

// PTX for sm_80 also runs on every later GPU. sm_86 has the least shared memory among those.
const Machine kCudaMachine = {"cuda-cuda_capability_80",
                              64,
                              true,
                              true,
                              8,
                              8,
                              99 << 10,
                              lower_for_ptx,
                              finish_ptx,
                              "",
                              true,
                              true,
                              4,
                              with_launch_bounds};

// Halide's runtime gives a thread 64 registers, and a block 48 KB of shared memory.
const Machine kWholeCudaMachine = {
    "", 32, true, true, 4, 4, 48 << 10, lower_for_ptx, name_shared_memory, ""};

}  // namespace widen::gpu
