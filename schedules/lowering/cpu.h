// What the CPU schedules need of Halide's lowered code, and no directive can say.
#pragma once

#include <string>

#include "Halide.h"

namespace widen {

// Places every heap allocation in the PipelineScratch that the handle named `scratch` points to.
// Halide's own allocator would bring its runtime along, and could fail after output was written.
void allocate_from_scratch(Halide::Pipeline &pipeline, const std::string &scratch);

// Computes offsets into inputs and outputs in 64 bits. Target::LargeBuffers would do so too, but so
// early that Halide then finds no dot instruction.
void widen_indices(Halide::Pipeline &pipeline);

// Unless something else on the stack is aligned, LLVM spills vectors to any multiple of 16. In one
// process of ten or so, such a slot then straddles two pages, and its loop loses a third of its
// speed.
void align_spills(Halide::Pipeline &pipeline);

// Gives each masked load and store a branch for when all of its lanes are wanted. Where the target
// has no such masks, LLVM otherwise moves every lane on its own.
void branch_around_masks(Halide::Pipeline &pipeline);

// `load` where `inside` holds, and elsewhere 0, with no memory touched. `load` must be a call of
// a buffer, whose coordinates are promised to be in range.
Halide::Expr masked(const Halide::Expr &inside, const Halide::Expr &load);

}  // namespace widen
