// What a block of threads works out for its one row. The results are in shared memory.
#pragma once

#include "generators/algorithms/rows/algorithm.h"
#include "schedules/gpu/kernel.h"

namespace widen::gpu {

// It must have kThreads lanes.
void schedule_largest(const Kernel &kernel, RowLargest peak);
// `value` is made of the sum.
void schedule_sum(const Kernel &kernel, const Halide::Func &value, RowSum sum);

}  // namespace widen::gpu
