#include "apps/harness/gpu_memory.h"

#include <algorithm>
#include <exception>

#include "runtime/core/gpu_calls.h"

namespace widen::harness {

GpuMemory::GpuMemory(const widen_context &context)
    : driver_(gpu::calls_of(context.target)->driver()),
      device_(context.target == WIDEN_TARGET_CUDA ? WIDEN_DEVICE_CUDA : WIDEN_DEVICE_VULKAN),
      queue_{context.gpu, context.stream, nullptr, 0} {
  call_or_throw(gpu::open_queue, driver_, context.target, queue_);
}

GpuMemory::~GpuMemory() {
  for (const auto &copy : copies_) driver_.release(queue_, copy.second);
  temporaries.release(driver_, queue_);
  driver_.close(queue_);
}

char *GpuMemory::place(const GuardedMemory &memory) {
  if (copies_.count(&memory) == 0) {
    void *copy = nullptr;
    call_or_throw(driver_.allocate, queue_, std::max<size_t>(memory.end() - memory.begin(), 1),
                  &copy);
    copies_[&memory] = static_cast<char *>(copy);
    send(memory);
  }
  return copies_[&memory] + (memory.data() - memory.begin());
}

widen_tensor GpuMemory::place(const Tensor &tensor) {
  widen_tensor argument = tensor.c_tensor();
  argument.data = place(tensor.memory()) + (tensor.at(0) - tensor.memory().data());
  argument.device = device_;
  return argument;
}

void GpuMemory::send(const GuardedMemory &memory) {
  call_or_throw(driver_.upload, queue_, copies_.at(&memory), memory.begin(),
                memory.end() - memory.begin());
}

void GpuMemory::fetch(const GuardedMemory &memory) {
  call_or_throw(driver_.download, queue_, memory.begin(), copies_.at(&memory),
                memory.end() - memory.begin());
}

void GpuMemory::wait() {
  char byte = 0;
  call_or_throw(driver_.download, queue_, &byte, copies_.begin()->second, 1);
}

widen_status run_on_device(const Problem &problem, const Library &library,
                           const widen_context &context, widen_error *error) try {
  GpuMemory gpu(context);
  Call call;
  WIDEN_TRY(problem.prepare(library, context, &gpu, call, error));
  WIDEN_TRY(call(library, error));
  gpu.fetch(problem.out.memory());
  return WIDEN_OK;
} catch (const std::exception &refusal) {
  return fail(error, WIDEN_DEVICE_ERROR, "%s", refusal.what());
}

}  // namespace widen::harness
