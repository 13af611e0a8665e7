// Keeps the tensors of a call on the GPU that its context names. Throws if the GPU refuses.
#pragma once

#include <vector>

#include "apps/verify/gemm_problem.h"
#include "runtime/core/gpu_driver.h"

namespace widen::verify {

class GpuMemory {
 public:
  explicit GpuMemory(const widen_context &context);
  GpuMemory(const GpuMemory &) = delete;
  GpuMemory &operator=(const GpuMemory &) = delete;
  ~GpuMemory();

  // Uploads all of a present tensor's memory, gaps included, and points `argument` into the copy.
  void place(const Tensor &tensor, widen_tensor &argument);
  // The same, for every tensor of a call but its zero points, which the host checks.
  void place(const GemmProblem &gemm, widen_gemm_args &args);
  // Puts packed weights in the place of args.b.
  void place_packed(const GuardedMemory &packed, widen_gemm_args &args);
  // Brings back the memory of a tensor that was placed.
  void fetch(const Tensor &tensor, const widen_tensor &argument);
  // Uploads it again.
  void refresh(const Tensor &tensor, const widen_tensor &argument);
  // Returns when the work so far is done. Something must have been uploaded.
  void wait();

 private:
  // Returns the place of memory.data() in the copy.
  void *upload(const GuardedMemory &memory);

  const gpu::Driver &driver_;
  widen_device device_;
  gpu::Queue queue_;
  std::vector<void *> copies_;
};

// Problem::run, with the tensors in device memory. Host tensors are made dense on their way, so
// only this shows a kernel every stride.
widen_status run_on_device(const Problem &problem, const Library &library,
                           const widen_context &context, widen_error *error);

}  // namespace widen::verify
