// Kernels in which each thread rounds one group. x counts groups.
#pragma once

#include "generators/formats/groups.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// To the algorithm, each thread has a row of one group.
Groups groups_of(Kernel &kernel, int tensor, widen_type type);
// Stores one of the `size` elements that a thread's group becomes.
Halide::Expr store_in_group(Kernel &kernel, int tensor, int size, int at,
                            const Halide::Expr &value);
// Defines the work, and returns Program::tile.
std::pair<int, int> schedule_groups(Kernel &kernel, Groups &groups, const Halide::Expr &stores);

}  // namespace widen::gpu
