// The CPU schedules of a GEMM. Each hands the algorithm its operands, and defines out(n, m).
#pragma once

#include "generators/gemm_inputs.h"
#include "schedules/cpu/machine.h"

namespace widen {

// Any variant but the two below. `threaded` cuts the output into rectangles, one for each task,
// where the runtime otherwise does.
void schedule_tiled_gemm(const GemmInputs &inputs, const Machine &machine, GemmVariant variant,
                         bool threaded, Halide::Func out);

void schedule_dot_form(const GemmInputs &inputs, const Machine &machine, Halide::Func out);

// out() is the least exponent of the bf16 matrix `in`.
void schedule_scan(const Halide::Parameter &in, const Machine &machine, Halide::Func out);

}  // namespace widen
