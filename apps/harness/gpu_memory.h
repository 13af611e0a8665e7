// Keeps the tensors of a call on the GPU that its context names. Throws if the GPU refuses.
#pragma once

#include <map>

#include "apps/harness/problem.h"
#include "runtime/core/gpu_driver.h"

namespace widen::harness {

class GpuMemory {
 public:
  explicit GpuMemory(const widen_context &context);
  GpuMemory(const GpuMemory &) = delete;
  GpuMemory &operator=(const GpuMemory &) = delete;
  ~GpuMemory();

  // Uploads all of `memory`, slack included, unless it is there. Returns the place of its data().
  char *place(const GuardedMemory &memory);
  widen_tensor place(const Tensor &tensor);
  // These carry placed memory there again, and back.
  void send(const GuardedMemory &memory);
  void fetch(const GuardedMemory &memory);
  // Returns when the work so far is done. Something must have been uploaded.
  void wait();

  gpu::Temporaries temporaries;  // for gpu::kept_temporaries

 private:
  const gpu::Driver &driver_;
  widen_device device_;
  gpu::Queue queue_;
  std::map<const GuardedMemory *, char *> copies_;  // of each one's begin()
};

// Problem::run, with the tensors in device memory. Host tensors are made dense on their way, so
// only this shows a kernel every stride.
widen_status run_on_device(const Problem &problem, const Library &library,
                           const widen_context &context, widen_error *error);

}  // namespace widen::harness
