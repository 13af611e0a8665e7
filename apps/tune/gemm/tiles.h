// The parameter `tile` of a GEMM, as in 6x4.
#pragma once

#include "apps/tune/candidate.h"
#include "runtime/tables/kernel.h"

namespace widen::tune {

// Throws as resolve() does.
void set_tile(const std::string &value, const Job &job, Tuning &tuning);

// Those to search, the likeliest first.
Values promising_tiles(const Job &job, const Geometry &usual, bool with_default);
Values promising_gpu_tiles(const Job &job, bool with_default);

}  // namespace widen::tune
