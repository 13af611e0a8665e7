// Each operation on a GPU, as Calls lists them.
#pragma once

#include "runtime/core/gpu_calls.h"

namespace widen::gpu {

std::remove_pointer_t<decltype(Calls::gemm)> run_gemm;
std::remove_pointer_t<decltype(Calls::reduce)> run_reduce;
std::remove_pointer_t<decltype(Calls::cast)> run_cast;
std::remove_pointer_t<decltype(Calls::rows)> run_rows;
std::remove_pointer_t<decltype(Calls::attention)> run_attention;

}  // namespace widen::gpu
