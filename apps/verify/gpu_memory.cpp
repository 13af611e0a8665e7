#include "apps/verify/gpu_memory.h"

#include <algorithm>
#include <exception>

#include "apps/verify/cast_problem.h"
#include "apps/verify/reduce_problem.h"
#include "runtime/core/gpu_calls.h"
#include "runtime/ops/entry_points.h"

namespace widen::verify {
namespace {

ptrdiff_t start_of(const Tensor &tensor) {
  return static_cast<char *>(tensor.c_tensor().data) - tensor.memory().data();
}

// Where the tensor's memory begins on the device.
char *copy_of(const Tensor &tensor, const widen_tensor &argument) {
  const GuardedMemory &memory = tensor.memory();
  return static_cast<char *>(argument.data) - start_of(tensor) - (memory.data() - memory.begin());
}

size_t bytes_of(const GuardedMemory &memory) {
  return memory.end() - memory.begin();
}

}  // namespace

GpuMemory::GpuMemory(const widen_context &context)
    : driver_(gpu::calls_of(context.target)->driver()),
      device_(context.target == WIDEN_TARGET_CUDA ? WIDEN_DEVICE_CUDA : WIDEN_DEVICE_VULKAN),
      queue_{context.gpu, context.stream, nullptr, 0} {
  widen_error error{};
  require_ok(open_queue(driver_, context.target, queue_, &error), error);
}

GpuMemory::~GpuMemory() {
  for (void *copy : copies_) driver_.release(queue_, copy);
  driver_.close(queue_);
}

void *GpuMemory::upload(const GuardedMemory &memory) {
  widen_error error{};
  void *copy = nullptr;
  require_ok(driver_.allocate(queue_, std::max<size_t>(bytes_of(memory), 1), &copy, &error), error);
  copies_.push_back(copy);
  require_ok(driver_.upload(queue_, copy, memory.begin(), bytes_of(memory), &error), error);
  return static_cast<char *>(copy) + (memory.data() - memory.begin());
}

void GpuMemory::place(const Tensor &tensor, widen_tensor &argument) {
  if (argument.type == WIDEN_NO_TYPE) return;
  argument.data = static_cast<char *>(upload(tensor.memory())) + start_of(tensor);
  argument.device = device_;
}

void GpuMemory::place(const GemmProblem &gemm, widen_gemm_args &args) {
  for (const auto &[tensor, argument] : {std::pair{&gemm.a, &args.a},
                                         {&gemm.b, &args.b},
                                         {&gemm.out, &args.out},
                                         {&gemm.bias, &args.bias},
                                         {&gemm.a_scale, &args.a_scale},
                                         {&gemm.b_scale, &args.b_scale}}) {
    place(*tensor, *argument);
  }
  if (gemm.c.present() && args.c.data == gemm.out.c_tensor().data) {
    args.c.data = args.out.data;
    args.c.device = device_;
  } else {
    place(gemm.c, args.c);
  }
}

void GpuMemory::place_packed(const GuardedMemory &packed, widen_gemm_args &args) {
  args.b = {};
  args.packed_b = packed.data();
  args.packed_b_size = packed.size();
  args.packed_b_on_device = upload(packed);
}

void GpuMemory::fetch(const Tensor &tensor, const widen_tensor &argument) {
  const GuardedMemory &memory = tensor.memory();
  widen_error error{};
  require_ok(
      driver_.download(queue_, memory.begin(), copy_of(tensor, argument), bytes_of(memory), &error),
      error);
}

void GpuMemory::refresh(const Tensor &tensor, const widen_tensor &argument) {
  const GuardedMemory &memory = tensor.memory();
  widen_error error{};
  require_ok(
      driver_.upload(queue_, copy_of(tensor, argument), memory.begin(), bytes_of(memory), &error),
      error);
}

void GpuMemory::wait() {
  char byte = 0;
  widen_error error{};
  require_ok(driver_.download(queue_, &byte, copies_.front(), 1, &error), error);
}

widen_status run_on_device(const Problem &problem, const Library &library,
                           const widen_context &context, widen_error *error) try {
  GpuMemory memory(context);
  const auto run = [&](auto entry, const auto &args) -> widen_status {
    WIDEN_TRY(entry(library, &args, error));
    memory.fetch(problem.out, args.out);
    return WIDEN_OK;
  };
  const auto run_array = [&](auto entry, const auto &array) {
    auto args = array.args(context);
    memory.place(array.in, args.in);
    memory.place(array.out, args.out);
    return run(entry, args);
  };
  if (const auto *array = dynamic_cast<const CastProblem *>(&problem))
    return run_array(cast, *array);
  if (const auto *array = dynamic_cast<const ReduceProblem *>(&problem))
    return run_array(reduce, *array);
  const auto &product = dynamic_cast<const GemmProblem &>(problem);
  widen_gemm_args args = product.args(context);
  memory.place(product, args);
  std::unique_ptr<GuardedMemory> packed;
  if (product.packs_b) {
    WIDEN_TRY(pack(library, product.pack_args(context), packed, error));
    memory.place_packed(*packed, args);
  }
  return run(gemm, args);
} catch (const std::exception &refusal) {
  return fail(error, WIDEN_DEVICE_ERROR, "%s", refusal.what());
}

}  // namespace widen::verify
