#include "schedules/gpu/machine.h"

#include "schedules/lowering/ptx.h"

namespace widen::gpu {

// PTX for sm_80 also runs on every later GPU. sm_86 has the least shared memory among those.
const Machine kCudaMachine = {.halide_features = "cuda-cuda_capability_80",
                              .index_bits = 64,
                              .has_dp4a = true,
                              .is_ieee = true,
                              .tile_rows = 8,
                              .tile_columns = 8,
                              .shared_bytes = 99 << 10,
                              .lower = lower_for_ptx,
                              .finish = finish_ptx,
                              .code_start = "",
                              .has_mma = true,
                              .has_words = true,
                              .unrolled_steps = 4,
                              .fit_blocks = with_launch_bounds};

// Halide's runtime gives a thread 64 registers, and a block 48 KB of shared memory.
const Machine kWholeCudaMachine = {"", 32,       true,          true,       4,
                                   4,  48 << 10, lower_for_ptx, finish_ptx, ""};

}  // namespace widen::gpu
