// GPU schedules for the whole pipelines of the Halide generators. These take Halide buffers, and
// Halide's runtime moves the data and launches the kernels.
#pragma once

#include <optional>
#include <vector>

#include "generators/algorithms/gemm/inputs.h"
#include "generators/algorithms/reduce/algorithm.h"
#include "schedules/gpu/machine.h"

namespace widen::gpu {

// Empty unless the target's GPU is CUDA or Vulkan.
std::optional<Machine> machine_for(const Halide::Target &target);

// Defines out(n, m).
void schedule_whole_gemm(const GemmInputs &inputs, const Machine &machine, Halide::Func out);

// The blocks that schedule_whole_tree takes.
BlockStages whole_blocks(const Operation &operation, const Sequence &elements);
// `levels` are the blocks' partials, and then each merging of them.
void schedule_whole_tree(BlockStages &stages, const std::vector<Halide::Func> &levels,
                         const Halide::Func &out);
void schedule_whole_scan(ScanStages &stages, const Halide::Func &out);

// One kernel, with a thread for each element. Returns the loop over threads.
Halide::LoopLevel schedule_elements(Halide::Func each);

// Copies host buffers to the device, and gives the kernels the machine's workarounds. `by_hand`:
// the schedule is one of these.
void lower_whole(Halide::Pipeline &pipeline, const Halide::Target &target, const Machine &machine,
                 const Spec &spec, bool by_hand);

}  // namespace widen::gpu
