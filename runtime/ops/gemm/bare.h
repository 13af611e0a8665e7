// The entry point of a small, fixed shape that takes three pointers and checks nothing. Its kernel
// is a constant, so all but the call of the pipeline folds away.
#pragma once

#include <atomic>

#include "runtime/ops/entry_points.h"

namespace widen {

// For a kernel or a CPU with no bare pipeline. The reference needs no memory, and so cannot fail.
template <const Kernel *kKernels, int kIndex>
__attribute__((noinline)) void run_as_checked(const void *a, const void *b, void *out) {
  const Spec &spec = kKernels[kIndex].spec;
  const int64_t shapes[][2] = {{spec.m, spec.k}, {spec.k, spec.n}, {spec.m, spec.n}};
  widen_context context{};
  context.struct_size = sizeof(context);
  context.threads = 1;
  widen_gemm_args args{};
  args.struct_size = sizeof(args);
  args.context = &context;
  args.a = widen_tensor_of(a, spec.a, 2, shapes[0], nullptr);
  args.b = widen_tensor_of(b, spec.b, 2, shapes[1], nullptr);
  args.out = widen_tensor_of(out, spec.out, 2, shapes[2], nullptr);
  if (spec.acc != default_gemm_accumulator(spec.a, spec.b)) args.accumulator = spec.acc;
  const Library library{kKernels + kIndex, 1};
  if (gemm_of<kKernels, kIndex>(library, &args, nullptr) == WIDEN_OK) return;
  context.target = WIDEN_TARGET_REFERENCE;
  gemm(library, &args, nullptr);
}

template <const Kernel *kKernels, int kIndex>
void bare_gemm_of(const void *a, const void *b, void *out) {
  static std::atomic<Pipeline> known{nullptr};
  const Pipeline pipeline = known.load(std::memory_order_relaxed);
  if (pipeline == nullptr) {
    const TargetCode *code = small::best_code(kKernels[kIndex], available_targets());
    if (code != nullptr) known.store(code->pipelines[kGemmBare], std::memory_order_relaxed);
    return run_as_checked<kKernels, kIndex>(a, b, out);
  }
  // The pipeline knows every extent and stride, and takes no scratch.
  Buffer buffers[3];
  buffers[0].host = reinterpret_cast<uintptr_t>(a);
  buffers[1].host = reinterpret_cast<uintptr_t>(b);
  buffers[2].host = reinterpret_cast<uintptr_t>(out);
  static Dimension unread[3];
  for (Buffer &buffer : buffers) buffer.dim = unread;
  static void *no_scratch = nullptr;
  void *argv[] = {&no_scratch, &buffers[0], &buffers[1], &buffers[2]};
  pipeline(argv);
}

}  // namespace widen
