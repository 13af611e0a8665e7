// cuBLAS as a peer to time beside, if this machine has it.
#pragma once

#include <functional>

#include "runtime/include/widen_types.h"

namespace widen::harness {

// Starts the bare product of dense CUDA matrices on the default stream, with TF32 off.
// It is for timing alone: bytes of B are taken as [N, K], the one layout in which cuBLAS is fast.
// Empty if cuBLAS is missing, or refuses these types. A CUDA context must be current.
std::function<bool()> cublas_product(const widen_tensor &a, const widen_tensor &b,
                                     const widen_tensor &out);

// Call it while a CUDA context is current.
bool has_cublas();

// In bytes a second, from the first device's memory clock and bus; 0 if the driver does not say.
double peak_cuda_bandwidth();

}  // namespace widen::harness
